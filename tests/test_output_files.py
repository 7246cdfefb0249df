"""A file is replaced whole or not at all, and never over an input or a database."""

import contextlib
import gzip
import json
import os
import shlex
import shutil
import signal
import sqlite3
import stat
import subprocess

import pytest

from harness import ASSAY, ROOT, Daemon, task, write_batch
from service import UNPARSABLE

FORMATS = ("--json", "--csv", "--junit", "--eval-results")
HALT = {"outcome": "fail", "stage": "parse", "message": "why"}
VERDICTS = [{"id": f"k{n}", "outcome": "fail", "seed": "1", "halt": HALT} for n in range(40)]
ALL = [line["id"] for line in VERDICTS]
# With no Python, a command that got past its checks would end with another complaint.
AUDIT = "assay audit --python absent"
REPLAY = "assay replay v.jsonl k0 --python absent"


@pytest.fixture
def sh(tmp_path):
    (tmp_path / "v.jsonl").write_text("".join(json.dumps(line) + "\n" for line in VERDICTS))

    def run(script):
        command = ["bash", "-c", f'assay() {{ {shlex.quote(str(ASSAY))} "$@"; }}; {script}']
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)

    return run


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def ids_in(text):
    return [json.loads(line)["id"] for line in text.splitlines()]


@pytest.mark.parametrize("flag", FORMATS)
def test_a_write_that_fails_leaves_the_earlier_file_and_nothing_else(tmp_path, sh, flag):
    assert sh(f"assay results v.jsonl {flag} kept").returncode == 1
    before = contents(tmp_path)
    for name in ("kept", "new"):
        run = sh(f"ulimit -f 1; assay results v.jsonl {flag} {name}")
        assert (run.returncode, f"cannot write {name}: File too large" in run.stderr) == (3, True)
        assert contents(tmp_path) == before
    assert sh(f"assay results v.jsonl {flag} kept").returncode == 1


def test_a_file_keeps_its_links_and_mode_and_a_new_one_follows_the_umask(tmp_path, sh):
    longest = "n" * 255
    sh("mkdir far; echo old > far/real; chmod 640 far/real; ln -s real far/hop; ln -s far/hop link")
    sh("ln -s far/made dangling")
    run = sh(f"umask 022; assay results v.jsonl --json link --csv dangling --junit {longest}")
    assert run.returncode == 1, run.stderr
    assert ids_in((tmp_path / "far/real").read_text()) == ALL
    assert all((tmp_path / name).is_symlink() for name in ("link", "far/hop", "dangling"))
    modes = [stat.S_IMODE((tmp_path / "far" / name).stat().st_mode) for name in ("real", "made")]
    assert modes == [0o640, 0o644]


@pytest.mark.parametrize(
    "script",
    [
        "assay results v.jsonl --json /dev/stdout",
        "assay results v.jsonl --json /dev/stdout > out; cat out",
        "echo x > out; assay results v.jsonl --json /dev/stdout >> out; grep -A99 ^x out | sed 1d",
        "exec 3> out 4< out; assay results v.jsonl --json /dev/fd/3 >&2; cat <&4",
        "assay results v.jsonl --json >(cat) >&2",
        "mkfifo pipe; assay results v.jsonl --json pipe >&2 & cat pipe; test -p pipe || echo gone",
        "assay results v.jsonl --json - --csv /dev/null --junit /dev/null",
    ],
)
def test_a_stream_is_written_in_place(sh, script):
    run = sh(script)
    assert ids_in(run.stdout) == ALL, run.stderr


def test_the_wait_for_a_pipes_reader_can_be_interrupted(tmp_path, sh):
    os.mkfifo(tmp_path / "pipe")
    running = Daemon(tmp_path / "log", "results", tmp_path / "v.jsonl", "--json", tmp_path / "pipe")
    try:
        running.says("40 fail")
        running.process.send_signal(signal.SIGINT)
        assert running.process.wait(60) == 130
    finally:
        running.kill()


@pytest.mark.parametrize("redirection", ["> /dev/full", ">&-"])
def test_standard_output_that_fails_is_an_error_and_loses_no_file(tmp_path, sh, redirection):
    run = sh(f"assay results v.jsonl --json out {redirection}")
    assert (run.returncode, "cannot write standard output" in run.stderr) == (3, True)
    assert ids_in((tmp_path / "out").read_text()) == ALL


def test_a_batchs_id_is_not_lost_with_standard_output(tmp_path, sh, service):
    write_batch(tmp_path / "a.jsonl", {"a": (task(), UNPARSABLE)})
    run = sh(f"assay submit a.jsonl --server {service.address} > /dev/full")
    [(batch,)] = service.query("SELECT name FROM batches")
    assert (run.returncode, batch in run.stderr) == (3, True)


def test_a_token_that_does_not_fit_leaves_the_others_valid(tmp_path, sh):
    sh("assay token first --roles read --tokens tokens; printf '#%0920d\\n' 0 >> tokens")
    before = contents(tmp_path)
    run = sh("ulimit -f 1; assay token second --roles read --tokens tokens")
    assert (run.returncode, run.stdout, contents(tmp_path)) == (2, "", before)


@pytest.fixture
def inputs(tmp_path, sh):
    for name in "ab":
        write_batch(tmp_path / f"{name}.pairs", {"k0": (task(), UNPARSABLE)})
    (tmp_path / "pairs.gz").write_bytes(gzip.compress((tmp_path / "a.pairs").read_bytes()))
    (tmp_path / "run").mkdir()
    (tmp_path / "run/reference.py").write_text(task())
    shutil.copy(ROOT / "tests/data/databases/version-5.db", tmp_path / "ours.db")
    with contextlib.closing(sqlite3.connect(tmp_path / "theirs")) as database:
        database.execute("CREATE TABLE notes (text)")
    sh("""
        echo 'def (' > outside; ln -s ../outside run/a.py; cp outside run/k0.py; ln outside hard
        ln -s new.db soon; ln -s . here; echo {} > policy; echo secret > token; echo pem > ca
        printf 'prompt,reply\\na,b\\n' | tee a.csv > b.csv; { cat a.pairs; echo {; } > flawed
        { echo '{"run": "x"}'; cat a.pairs; } > headed
    """)


@pytest.mark.parametrize(
    "script",
    [
        f"{AUDIT} a.pairs --db new.db --json ./new.db",
        f"{AUDIT} a.pairs --db new.db --json soon",
        f"{AUDIT} a.pairs --db soon --csv here/new.db-wal",
        f"{AUDIT} a.pairs --json ours.db",
        f"{AUDIT} a.pairs --json ours.db-journal",
        f"{AUDIT} a.pairs --junit theirs",
        f"{AUDIT} a.pairs --policy policy --json here/policy",
        f"{AUDIT} a.pairs --json - >> a.pairs",
        f"{AUDIT} - --json a.pairs < a.pairs",
        f"{AUDIT} run --csv run/a.py",
        f"{AUDIT} run --csv outside",
        f"{AUDIT} run --csv hard",
        f"{AUDIT} --json *.pairs",
        f"{AUDIT} --json flawed b.pairs",
        f"{AUDIT} --json headed b.pairs",
        f"{AUDIT} --json pairs.gz b.pairs",
        f"{AUDIT} --column reference=prompt --column candidate=reply --csv *.csv",
        f"{AUDIT} --junit run/*.py",
        f"{REPLAY} --pairs b.pairs --output ours.db",
        f"{REPLAY} --pairs b.pairs --output a.pairs",
        f"{REPLAY} --pairs run/*.py --output outside",
        "assay gdn-check --python absent --json ours.db",
        "assay results any --server unix:absent --token-file token --json token",
        "assay results any --server unix:absent --tls-ca ca --json ca",
        "ASSAY_TLS_CA=ca assay results any --server unix:absent --json ca",
        "assay results v.jsonl --json a.pairs",
        "assay backup ours.db-journal --db ours.db",
        "assay token me --roles read --tokens ours.db-wal",
    ],
)
def test_an_input_or_a_database_is_refused_before_any_work(tmp_path, sh, inputs, script):
    before = contents(tmp_path)
    run = sh(script)
    assert (run.returncode, run.stdout, "would overwrite" in run.stderr) == (2, "", True), (
        run.stderr
    )
    assert contents(tmp_path) == before


@pytest.mark.parametrize("flag", FORMATS)
def test_kernelbenchs_own_results_are_refused(sh, flag):
    run = sh(
        f"""echo '{{"1": [{{"correctness": true}}]}}' > its; assay results v.jsonl {flag} its"""
    )
    assert (run.returncode, "another program's results" in run.stderr) == (2, True)


def test_earlier_outputs_may_be_replaced_even_among_the_inputs(tmp_path, sh, inputs):
    outputs = " ".join(f"{flag} run/out{flag}" for flag in FORMATS)
    assert sh(f"assay results v.jsonl {outputs}").returncode == 1
    assert "no Python" in sh(f"{AUDIT} run {outputs}").stderr


def test_a_running_coordinators_files_are_refused(sh, service):
    batch = service.submit({"a": (task(), UNPARSABLE)})
    for suffix in ("", "-wal", "-shm"):
        run = service.run("results", batch, "--json", f"{service.database}{suffix}")
        assert (run.returncode, "database" in run.stderr) == (2, True)
    assert service.query("PRAGMA integrity_check") == [("ok",)]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--csv - --junit -", "would both write"),
        ("--csv - --junit /dev/stdout", "would both write"),
        ("--json a --eval-results ./a", "would both write"),
        ("--json soon --csv new.db", "would both write"),
        ("--json hard --csv outside", "would both write"),
        ("--csv v.jsonl", "would overwrite"),
        ("--junit absent/a.xml", "cannot write"),
        ("--junit policy/a.xml", "cannot write"),
        ("--junit run", "it is a folder"),
    ],
)
def test_outputs_are_checked_first(sh, inputs, flags, cause):
    run = sh(f"assay results v.jsonl {flags}")
    assert (run.returncode, run.stdout, cause in run.stderr) == (2, "", True), run.stderr


def test_a_levels_file_is_guarded_too(tmp_path, sh):
    sh('mkdir level_1; sed \'s/"k\\([12]\\)"/"level_\\1_problem_5"/\' v.jsonl > level_1/e.json')
    before = (tmp_path / "level_1/e.json").read_text()
    run = sh("assay results level_1/e.json --eval-results e.json")
    assert (run.returncode, "would overwrite" in run.stderr) == (3, True)
    assert (tmp_path / "level_1/e.json").read_text() == before
    assert (tmp_path / "level_2/e.json").exists()
