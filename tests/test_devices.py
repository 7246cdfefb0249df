"""One worker drives several devices."""

import os
import re
import sys

import pytest

from harness import audit, runners_python, task, wait_for

CORES = sorted(os.sched_getaffinity(0))
# It tries to take every core, and then says which it has.
TELLING = f"""
import os, time
os.sched_setaffinity(0, {CORES})
time.sleep(2)
raise ValueError(f"cores {{sorted(os.sched_getaffinity(0))}}")
"""
needs_two_cores = pytest.mark.skipif(len(CORES) < 2, reason="needs two cores")


def cores_of(verdict):
    return tuple(map(int, re.search(r"cores \[(.*?)\]", verdict["reason"])[1].split(",")))


def halves():
    return tuple(CORES[: len(CORES) // 2]), tuple(CORES[len(CORES) // 2 :])


@needs_two_cores
def test_each_device_takes_jobs_and_keeps_them_to_its_cores(tmp_path):
    pairs = {f"k{n}": (task(), f"{TELLING}# {n}") for n in range(4)}
    verdicts = audit(tmp_path, pairs, "--device", "cpu", "--cpu-devices", 2, "--jobs", 1)
    assert {*map(cores_of, verdicts.values())} == {*halves()}


def python_with_a_fault(folder, cores):
    """While `fault` exists, matrix products on those cores are wrong."""
    folder.mkdir()
    (folder / "faulty.py").write_text(
        "import os, torch\n"
        "product = torch.Tensor.__matmul__\n"
        "def wrong(left, right):\n"
        f"    here = os.sched_getaffinity(0) == {set(cores)} and left.dtype == torch.float32\n"
        f"    return product(left, right) + (here and os.path.exists('{folder}/fault'))\n"
        "torch.Tensor.__matmul__ = wrong\n"
    )
    first = f"import sys; sys.argv.append('{folder}'); sys.path.append('{folder}'); import faulty; "
    python = folder / "python"
    python.write_text(
        f"#!{sys.executable}\nimport os, sys\n"
        f"rest = [{first!r} + word if 'template' in word else word for word in sys.argv[1:]]\n"
        f"os.execv({runners_python()!r}, [{runners_python()!r}, *rest])\n"
    )
    python.chmod(0o755)
    return python, folder / "fault"


@needs_two_cores
def test_a_failing_device_is_set_aside_while_the_other_works_and_comes_back(service):
    def troubles():
        return [device["trouble"] for device in service.status()["workers"][0]["devices"]]

    python, fault = python_with_a_fault(service.folder / "python", halves()[1])
    flags = ("--device", "cpu", "--cpu-devices", 2, "--jobs", 1, "--python", python)
    service.start("worker", "--server", service.address, *flags).says("slots on cpu")
    fault.touch()

    batch = service.submit({f"k{n}": (task(), f"{TELLING}# {n}") for n in range(3)})
    verdicts = service.results(batch, "--wait")[1]
    assert {*map(cores_of, verdicts)} == {halves()[0]}
    assert ["came out wrong" in trouble for trouble in troubles()] == [False, True]

    fault.unlink()
    wait_for(lambda: troubles() == ["", ""])


@pytest.mark.gpu
def test_a_card_that_is_named_twice_is_two_devices(tmp_path):
    card = os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": f"{card},{card}"}
    pairs = {f"k{n}": (task(), f"{TELLING}# {n}") for n in range(4)}
    verdicts = audit(tmp_path, pairs, "--device", "cuda", "--jobs", 1, env=environment)
    assert {*map(cores_of, verdicts.values())} == {*halves()}
