"""Two nights of real audits, played by the commands of docs/nightly.md, and finding batches."""

import json
import re
import shlex
import shutil
import subprocess

import pytest

from dashboard.scripted import Scripted, halted
from harness import ASSAY, PYTHON_FLAGS, ROOT, assay, elementwise, task, write_batch
from service import RIGHT, UNPARSABLE

DROPS_NAN = elementwise("tl.where(x == x, x * 2, 0.0)")
LISTS = ("newly_failing", "fixed", "undecided", "newly_decided", "slower", "added", "removed")


def test_the_page_finds_a_planted_regression_and_nothing_else(tmp_path):
    blocks = re.findall(r"(?s)```sh\n(.*?)```", (ROOT / "docs/nightly.md").read_text())
    audit, diff, *others = "".join(blocks).splitlines()

    def run(line):
        script = f'assay() {{ {shlex.quote(str(ASSAY))} "$@"; }}; {line}'
        return subprocess.run(["bash", "-ec", script], cwd=tmp_path, capture_output=True, text=True)

    def night(**candidates):
        write_batch(tmp_path / "tonight.jsonl", {i: (task(), c) for i, c in candidates.items()})
        return run(audit.replace("||", f"{shlex.join(PYTHON_FLAGS)} >&2 ||", 1) + f"\n{diff}")

    first = night(steady=RIGHT, double=RIGHT, hopeless=UNPARSABLE)
    assert (first.returncode, "No earlier batch" in first.stdout) == (0, True)
    assert night().returncode == 1, "a night with no kernels"
    second = night(steady=RIGHT, double=DROPS_NAN, hopeless=UNPARSABLE)
    assert second.returncode == 1
    assert re.search(r"double +pass +fail: EXC-01 +candidate", second.stdout), second.stdout

    # The policy `task` excuses NaN inputs, and one kernel in three is no significant rise.
    assert [run(line).returncode for line in others] == [0, 0, 0, 1, 1]
    found = json.loads((tmp_path / "diff.json").read_text())
    assert [(name, c["id"], c["new"]["checks"]) for name in LISTS for c in found[name]] == [
        ("newly_failing", "double", ["EXC-01"])
    ]
    assert found["warnings"] == found["differences"] == []
    assert "| `double` | pass | fail: `EXC-01` |" in (tmp_path / "comment.md").read_text()

    for side in ("old", "new"):
        run(f"assay results {found[side]['source'].split()[1]} --db assay.db --json {side}.jsonl")
    from_files = json.loads(run("assay diff old.jsonl new.jsonl --format json").stdout)
    assert [from_files[name] for name in LISTS] == [found[name] for name in LISTS]
    assert from_files["new"]["labels"] == found["new"]["labels"]
    assert run("assay diff old.jsonl new.jsonl --policy task").returncode == 0


def test_labels_find_the_last_whole_batch_of_the_same_system(service):
    def submit(*labels, flags=()):
        labelled = [word for label in labels for word in ("--label", label)]
        return service.submit({"a": (task(), UNPARSABLE)}, *labelled, *flags)

    def compared(*arguments):
        run = service.run("diff", *arguments, "--format", "json")
        assert run.returncode == 0, run.stderr
        found = json.loads(run.stdout)
        return [found[side] and found[side]["source"].split()[1] for side in ("old", "new")]

    def refusal(*arguments):
        run = service.run("diff", *arguments)
        assert run.returncode == 2
        return run.stderr

    mine = ("--label", "system=mine")
    assert "no batch has the labels system=mine" in refusal(*mine)
    first, other = submit("system=mine", "date=1"), submit("date=\x1b[2J")
    stuck = submit("system=mine", flags=("--card", "absent"))
    assert "0 of its 1 verdicts so far; add --wait" in refusal(*mine)
    cancelled = submit("system=mine")
    service.run("cancel", cancelled)
    assert "was cancelled" in refusal(*mine)
    last = submit("system=mine", "date=2")
    service.start_worker()

    assert compared(first, "--wait") == [None, first]
    assert compared(*mine, "--wait") == compared(last) == [first, last]
    assert compared(other, *mine, "--wait") == [first, other]
    assert "--label" in refusal(other)
    assert "the batch was cancelled" in service.run("diff", first, cancelled).stdout

    errors = submit("system=broken", flags=("--card", "scripted"))
    with Scripted(service) as scripted:
        for _ in range(3):
            job = scripted.call("Lease", worker="scripted", abilities={"name": "scripted"}).job
            scripted.call("Report", lease=job.lease, verdict=halted("error"))
    assert service.results(errors)[0] == 3
    after_errors = submit("system=broken")
    assert compared(after_errors, "--wait") == [None, after_errors]

    listed = service.run("batches", *mine, "--limit", 3, "--format", "json").stdout.splitlines()
    assert [json.loads(line)["batch_id"] for line in listed] == [last, cancelled, stuck]
    text = service.run("batches").stdout
    assert text == assay("batches", "--db", service.database).stdout
    for shown in ("1, cancelled", "1, 0 done", "date=2 system=mine", r"date=\x1b[2J"):
        assert shown in text


@pytest.mark.parametrize(
    "stored", sorted(ROOT.glob("tests/data/databases/*.db")), ids=lambda path: path.stem
)
def test_a_database_of_any_version_is_listed_and_compared_as_it_is(tmp_path, stored):
    database = shutil.copy(stored, tmp_path / "assay.db")
    lines = assay("batches", "--db", database, "--format", "json").stdout.splitlines()
    unfinished, finished = map(json.loads, lines)
    assert (unfinished["finished"], finished["finished"]) == (0, 2)
    run = assay("diff", finished["batch_id"], finished["batch_id"], "--db", database)
    assert (run.returncode, run.stdout.splitlines()[0]) == (0, "No regression")
    assert database.read_bytes() == stored.read_bytes()


@pytest.mark.parametrize("flags", [(), ("--rates",)])
@pytest.mark.parametrize("version", [1, 5, 9])
def test_a_database_and_its_coordinator_give_the_same_comparison(unstarted, version, flags):
    """The one reads outlines, and the other whole verdicts."""
    service = unstarted
    shutil.copy(ROOT / f"tests/data/databases/version-{version}.db", service.database)
    service.start_coordinator()
    [(old,), (unfinished,)] = service.query("SELECT name FROM batches ORDER BY id")
    service.run("cancel", unfinished)
    for sides in ((old, unfinished), (unfinished, old)):
        asked = ("diff", *sides, *flags, "--format", "json")
        served, read = service.run(*asked), assay(*asked, "--db", service.database)
        assert (read.returncode, json.loads(read.stdout)) == (1, json.loads(served.stdout))


def test_latest_and_labels_name_a_batch_in_every_command(service):
    def submit(kernel, system, *flags):
        return service.submit({kernel: (task(), UNPARSABLE)}, "--label", f"system={system}", *flags)

    assert "has no batches" in service.run("results", "latest").stderr
    service.start_worker()
    submit("older", "mine")
    mine, theirs = submit("newer", "mine"), submit("other", "theirs")
    waiting = submit("waits", "idle", "--device", "cuda")
    service.results(mine, "--wait")
    service.results(theirs, "--wait")
    assert waiting in service.run("cancel", "latest").stdout
    assert mine in service.run("cancel", "--label", "system=mine").stdout

    for place in (("--server", service.address), ("--db", service.database)):
        labelled = ("--label", "system=mine", *place)
        assert json.loads(assay("results", *labelled, "--json", "-").stdout)["id"] == "newer"
        assert json.loads(assay("results", "latest", *place, "--json", "-").stdout)["id"] == "waits"
        assert mine in assay("report", "latest", *labelled).stdout
        assert "SyntaxError" in assay("show", "latest", "newer", *labelled).stdout
        compared = json.loads(assay("diff", theirs, "latest", *labelled, "--format", "json").stdout)
        assert compared["new"]["source"] == f"batch {mine}"
        assert "no kernel" in assay("replay", "latest", "older", *labelled).stderr
        for words, complaint in {
            ("results", "--label", "system=none"): "no batch has the labels system=none",
            ("results", mine, "--label", "system=mine"): "say latest in place of the id",
            ("results",): "name a batch",
        }.items():
            run = assay(*words, *place)
            assert (run.returncode, complaint in run.stderr) == (2, True), run.stderr
