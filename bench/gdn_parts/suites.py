"""Runs other programs on the kernels: fla's tests, ours for a card, and `assay gdn-check`."""

import argparse
import collections
import concurrent.futures
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import common
from gdn_parts import PACKAGES, peers

_LEAST_SHARE_ON_OURS = 0.9
_FLAS_TESTS = "tests/ops/test_gdn.py", "tests/ops/test_kda.py"
# Several ranks, and the hard inputs that are too large for the oracle or need a graph.
_OUR_TESTS = "tests/gdn/test_gdn_context_parallel.py", "tests/gdn/test_gdn_on_a_card.py"


class Test(NamedTuple):
    outcome: str
    is_half: bool
    is_ours: bool


def _pytest(folder: Path, arguments: list[str], **variables: str) -> dict[str, Test]:
    paths = *PACKAGES, str(common.ROOT / "bench"), os.environ.get("PYTHONPATH", "")
    environment = os.environ | variables | {"PYTHONPATH": os.pathsep.join(paths)}
    with tempfile.NamedTemporaryFile() as report:
        command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", "--tb=line"]
        command += [f"--junitxml={report.name}", "-o", "junit_family=xunit1", *arguments]
        run = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        if run.returncode not in (0, 1) or not Path(report.name).stat().st_size:
            raise common.ServiceError(f"pytest could not run in {folder}: {run.stdout}{run.stderr}")
        tests = {}
        for test in ElementTree.parse(report.name).iter("testcase"):
            true = {x.get("name") for x in test.iter("property") if x.get("value") == "True"}
            tags = {child.tag for child in test}
            outcome = "skipped" if "skipped" in tags else "passed"
            tests["{file}::{name}".format(**test.attrib)] = Test(
                "failed" if tags & {"failure", "error"} else outcome,
                "is_half" in true,
                "is_ours" in true,
            )
    print(dict(collections.Counter(test.outcome for test in tests.values())))
    return tests


def _with(outcome: str, tests: dict[str, Test]) -> list[str]:
    return [name for name, test in tests.items() if test.outcome == outcome]


def misses_in_flas_tests(tests: dict[str, Test], without_us: dict[str, Test]) -> list[str]:
    halves = [test for test in tests.values() if test.is_half and test.outcome != "skipped"]
    on_ours = sum(test.is_ours and test.outcome == "passed" for test in halves)
    print(f"Of {len(halves)} in half precision, {on_ours} pass on our kernels")
    missed = [f"{name} passes only without us" for name in _with("passed", without_us)]
    if not halves or on_ours < _LEAST_SHARE_ON_OURS * len(halves):
        missed.append(f"under {_LEAST_SHARE_ON_OURS:.0%} of those in half precision are ours")
    return missed


def flas_tests(options: argparse.Namespace) -> list[str]:
    def run(chosen: list[str], switch: str) -> dict[str, Test]:
        arguments = ["-p", "gdn_parts.fla_plugin", "-n", str(peers.CORES), *chosen]
        return _pytest(options.fla_tests, arguments, FLA_FLASH_QLA="0", FLA_ASSAY_GDN=switch)

    tests = run([*_FLAS_TESTS, "-k", "test_chunk"], "1")
    if failed := _with("failed", tests):
        print("Again, without our back end:", *failed, sep="\n  ")
    return misses_in_flas_tests(tests, run(failed, "0") if failed else {})


def our_tests(_options: argparse.Namespace) -> list[str]:
    build = Path(common.assay_command(None)).parent.parent
    arguments = [*_OUR_TESTS, "-m", "gpu", "-k", "not sanitizer", "-n", "3"]
    tests = _pytest(common.ROOT, arguments, ASSAY_BUILD=str(build))
    return [f"{name} {test.outcome}" for name, test in tests.items() if test.outcome != "passed"]


def check(options: argparse.Namespace) -> list[str]:
    def complaint(seed: int) -> str:
        command = [common.assay_command(None), "gdn-check", "--seed", str(seed)]
        run = subprocess.run(command, capture_output=True, text=True)
        print(f"Seed {seed} ends with status {run.returncode}")
        return f"seed {seed}:\n{run.stdout}{run.stderr}" if run.returncode else ""

    # A check has a job for each of six members.
    with concurrent.futures.ThreadPoolExecutor(max(peers.CORES // 6, 1)) as pool:
        return list(filter(None, pool.map(complaint, range(1, options.seeds + 1))))
