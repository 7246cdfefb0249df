"""One small audit, read back from its JSON, its database and a coordinator."""

import json
import os
import re
import shutil
import subprocess

import pytest

from harness import ASSAY, Daemon, assay, audit, check, elementwise, read_lines, task

HOSTILE = "-it's $(touch planted)\n|nan"
RELU = task("return torch.relu(x)")
SOURCES = ["file", "db", "server"]


def relu(expression):
    line = "        y = torch.empty_like(x)"
    return elementwise(expression).replace(line, f"        x = x.contiguous()\n{line}")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stored")
    pairs = {
        "sound": (RELU, relu("tl.where(x < 0, 0.0, x)")),
        HOSTILE: (RELU, relu("tl.where(x > 0, x, 0.0)")),  # Turns NaN into 0.
        "unparsed": (RELU, "class ModelNew(:"),
        "defective": (task("raise ValueError('no')"), relu("x")),
    }
    audit(folder, pairs, "--device", "cpu", "--db", folder / "assay.db")
    return folder


@pytest.fixture(scope="module")
def sources(folder):
    """The arguments that name each source. The coordinator has the database open throughout."""
    database = folder / "assay.db"
    coordinator = Daemon(folder / "log", "coordinator", "--db", database, "--listen", "127.0.0.1:0")
    try:
        address = coordinator.says(r"listening on (\S+)")[1]
        batch = report("latest", "--db", database)["source"].removeprefix("batch ")
        yield {
            "file": [folder / "results.jsonl"],
            "db": ["--db", database, "latest"],
            "server": ["--server", address, batch],
        }
    finally:
        coordinator.kill()


def report(*source):
    run = assay("report", *source, "--format", "json")
    assert run.returncode == 0, run.stderr
    return json.loads(run.stdout)


@pytest.mark.parametrize("kind", SOURCES)
def test_each_source_gives_the_same_verdicts_and_takes_a_policy(folder, sources, kind):
    run = assay("results", *sources[kind], "--json", "-")
    assert (run.returncode, run.stdout) == (1, (folder / "results.jsonl").read_text())
    stored = json.loads(run.stdout.splitlines()[1])
    assert "EXC-01: A right kernel" in stored["feedback"]
    assert check(stored, "EXC-01")["findings"][0]["probe"]["seed"] not in stored["feedback"]

    run = assay("results", *sources[kind], "--json", "-", "--policy", "task")
    verdicts = [json.loads(line) for line in run.stdout.splitlines()]
    assert [verdict["outcome"] for verdict in verdicts] == ["pass", "pass", "fail", "task_defect"]
    assert verdicts[1]["feedback"].startswith("The kernel passed.")
    assert verdicts[1]["checks"] == stored["checks"]


@pytest.mark.parametrize("kind", SOURCES)
def test_show_gives_a_verdict_in_full(folder, sources, kind):
    failing = assay("show", *sources[kind], "--", HOSTILE)
    assert failing.returncode == 1, failing.stderr
    assert "expected nan, got 0" in failing.stdout
    for each in read_lines(folder / "results.jsonl")[1]["checks"]:
        assert each["id"] in failing.stdout
    assert "excused" not in failing.stdout

    excused = assay("show", "--policy", "task", *sources[kind], "--", HOSTILE)
    assert excused.returncode == 0
    assert "(excused by the policy)" in excused.stdout

    unknown = assay("show", *sources[kind], "suond")
    assert (unknown.returncode, unknown.stdout) == (2, "")
    assert 'did you mean "sound"' in unknown.stderr


@pytest.mark.parametrize("kind", SOURCES)
def test_printed_commands_survive_a_shell(tmp_path, folder, sources, kind):
    def run_last_line(output, **changes):
        command = output.splitlines()[-1].removeprefix("In full:")
        for old, new in changes.items():
            command = command.replace(old, new)
        env = os.environ | {"PATH": f"{ASSAY.parent}:{os.environ['PATH']}"}
        return subprocess.run(
            ["bash", "-c", command], cwd=tmp_path, env=env, capture_output=True, text=True
        )

    shown = run_last_line(assay("results", *sources[kind]).stdout)
    assert "expected nan, got 0" in shown.stdout, shown.stderr

    # The replay finds its verdict and pair, and then stops at a file that is in its way.
    script = tmp_path / "replay_it_s_touch_planted_nan.py"
    script.write_text("mine")
    replayed = run_last_line(shown.stdout, PATH=str(folder / "batch.jsonl"))
    assert replayed.returncode == 2
    assert f"{script.name} exists already" in replayed.stderr
    assert (list(tmp_path.iterdir()), script.read_text()) == ([script], "mine")


@pytest.mark.parametrize("kind", SOURCES)
def test_a_report_states_its_denominators(sources, kind):
    figures = report(*sources[kind])
    assert (figures["kernels"], figures["judged"], figures["outcomes"]["task_defect"]) == (4, 3, 1)
    everything = figures["violations"]["all_checks"]["judged"]["contract"]["fail"]
    assert (everything["count"], everything["of"]) == (2, 3)
    papers = figures["violations"]["twelve_gates"]["loose_accepted"]["tolerance_free"]
    assert (papers["count"], papers["of"], papers["share"]) == (1, 2, 0.5)
    for form in ("text", "markdown"):
        assert "50.0% (9.5-90.5)" in assay("report", *sources[kind], "--format", form).stdout


def test_reading_a_database_never_changes_it(tmp_path, folder):
    database = tmp_path / "odd ?#%41.db"
    shutil.copy(folder / "assay.db", database)
    before = database.read_bytes()
    assert assay("results", "latest", "--db", database, "--policy", "strict").returncode == 1
    unknown = assay("results", "absent", "--db", database)
    assert unknown.returncode == 2
    assert report("latest", "--db", database)["source"].removeprefix("batch ") in unknown.stderr
    assert database.read_bytes() == before


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("results 0123abcd", "add --server or --db"),
        ("results assay.db", "pass --db"),
        ("results batch.jsonl", 'batch.jsonl:1: the field "outcome" is missing'),
        ("results latest --db absent.db", "No such file"),
        ("results latest --db batch.jsonl", "not a database"),
        ("results results.jsonl --json results.jsonl", "would overwrite"),
        ("report results.jsonl --format csv", "--format"),
        ("replay results.jsonl sound", "its outcome is pass"),
        ("replay results.jsonl defective", "its outcome is task_defect"),
        ("replay results.jsonl unparsed", "--pairs"),
        ("replay results.jsonl unparsed --pairs batch.jsonl --output batch.jsonl", "overwrite"),
        ("replay latest unparsed --db assay.db --output assay.db", "would overwrite"),
    ],
)
def test_bad_input_exits_2_with_the_cause(folder, command, cause):
    run = assay(*command.split(), cwd=folder)
    assert (run.returncode, run.stdout) == (2, "")
    assert cause in run.stderr


def test_show_names_the_precision(tmp_path, folder):
    verdict = read_lines(folder / "results.jsonl")[2] | {"precision": "bf16"}
    (tmp_path / "bf16.jsonl").write_text(json.dumps(verdict))
    assert re.search("precision +bf16", assay("show", tmp_path / "bf16.jsonl", "unparsed").stdout)


def test_a_gpu_verdict_is_not_replayed_on_the_cpu_unasked(tmp_path, folder):
    verdict = read_lines(folder / "results.jsonl")[2] | {"device": "NVIDIA H100"}
    (tmp_path / "gpu.jsonl").write_text(json.dumps(verdict))
    run = assay(
        *("replay", "gpu.jsonl", "unparsed", "--pairs", folder / "batch.jsonl"),
        cwd=tmp_path,
        env=os.environ | {"CUDA_VISIBLE_DEVICES": ""},
    )
    assert run.returncode == 3
    assert "audited on NVIDIA H100, and no NVIDIA GPU is visible" in run.stderr
