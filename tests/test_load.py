"""The short forms of the benchmarks that drive a real coordinator with simulated workers."""

import json
import os
import re
import shutil
import subprocess
import sys

from client.wire import compile_protocol
from harness import ASSAY, ROOT


def load(*arguments, statuses=(0,)):
    command = [ASSAY.with_name("assay_load"), *map(str, arguments)]
    run = subprocess.run(command, capture_output=True, text=True)
    assert run.returncode in statuses, run.stderr
    return run.stdout


def bench(name, folder, *arguments):
    command = [sys.executable, ROOT / "bench" / name, *arguments, "--assay", ASSAY]
    environment = os.environ | {"PYTHONPATH": str(ROOT / "client/src")}
    run = subprocess.run(
        [*command, "--json", folder / "out.json"], capture_output=True, text=True, env=environment
    )
    assert (run.returncode in (0, 1), run.stderr) == (True, "")
    return json.loads((folder / "out.json").read_text())


def test_each_pair_gets_one_verdict_through_kills_and_a_full_disk():
    said = load("kills", "--kills", 40, "--seed", 1)
    assert re.search(r"^[1-9]\d* kills of the coordinator, [1-9]\d* of workers", said), said
    assert re.search(r"Each of [1-9]\d+ pairs has one verdict", said), said


def test_a_step_takes_the_next_free_slot_behind_another_tokens_queue():
    assert "Of a step of 256 pairs" in load("step", "--queued", 2000, "--job-seconds", 2)


def test_verdicts_and_scrapes_go_on_under_a_flood():
    said = load("--kernels", 3000, "--workers", 8, "--flood", 300, statuses=(0, 1))
    assert re.search(r"answers were 200: \d+.* and 0 failed", said), said


def test_every_page_and_reader_is_measured_on_a_filled_database(tmp_path):
    like = shutil.copy(ROOT / "tests/data/databases/version-7.db", tmp_path)
    filled = tmp_path / "filled.db"
    load("--like", like, "--kernels", 60, "--batches", 3, "--workers", 4, "--db", filled)

    compile_protocol(ROOT / "client/src/kernel_assay/protocol.binpb", "audit_service.proto")
    assert len(bench("pages.py", tmp_path, filled)["pages"]) == 11
    [run] = bench("readers.py", tmp_path, filled)["runs"]
    assert run["verdicts"] == 20
    assert {name.split()[0] for name in run["commands"]} >= {"results", "report", "diff", "client"}
