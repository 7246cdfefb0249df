"""Runs programs under the Python that has TRL, verl, Ray and the MCP SDK."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from harness import ASSAY, ROOT

PYTHON = Path(os.environ.get("ASSAY_TRAINERS", Path(sys.prefix, "trainers")), "bin/python")
needs_trainers = pytest.mark.skipif(
    not PYTHON.exists(), reason="run WITH_TRAINERS=1 scripts/setup.sh"
)
ENVIRONMENT = {
    "PYTHONPATH": f"{ROOT}/client/src:{ROOT}/tests",
    "ASSAY_COMMAND": str(ASSAY),
    "HF_HUB_OFFLINE": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "OMP_NUM_THREADS": "1",
}


def example(heading):
    """The code under that heading of docs/training.md."""
    page = (ROOT / "docs/training.md").read_text()
    code = re.search(rf"(?s)\n## {heading}\n.*?```\w+\n(.*?)```", page)[1]
    assert len(code.splitlines()) < 15
    return code


def run_program(name, given, prefix=(), **variables):
    """It reads JSON from its argument, and prints JSON after "Told:". Libraries print too."""
    run = subprocess.run(
        [*prefix, PYTHON, Path(__file__).parent / f"programs/{name}.py", json.dumps(given)],
        cwd=ROOT,
        env=os.environ | ENVIRONMENT | variables,
        capture_output=True,
        text=True,
        timeout=500,
    )
    assert run.returncode == 0, run.stdout + run.stderr
    return json.loads(re.search("(?m)^Told: (.*)", run.stdout)[1])
