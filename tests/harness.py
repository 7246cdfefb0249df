"""Drives the built `assay` command as a user would."""

import contextlib
import functools
import json
import os
import re
import signal
import subprocess
import tempfile
import textwrap
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
ASSAY = Path(os.environ.get("ASSAY_BUILD", ROOT / "build")) / "bin/assay"
RUNNER = ASSAY.parent.parent / "lib/assay/assay_runner"
PYTHON_FLAGS = ["--python", os.environ["ASSAY_PYTHON"]] if "ASSAY_PYTHON" in os.environ else []
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]
IMPORTS = "import torch\nimport triton\nimport triton.language as tl\n"
# What tests share until the run ends.
SHARED = contextlib.ExitStack()


def assay(*arguments, prefix=(), **options):
    command = [*prefix, ASSAY, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=1800, **options)


def runners_python():
    return os.environ.get("ASSAY_PYTHON") or (RUNNER / "built_with_python").read_text().strip()


def read_lines(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def write_batch(path, pairs):
    """`pairs` maps each id to its reference and candidate."""
    rows = ({"id": id_, "reference": pair[0], "candidate": pair[1]} for id_, pair in pairs.items())
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


@functools.cache
def _shared_server(jobs):
    """A worker takes seconds to import PyTorch. With a seed, no verdict is reused."""
    folder = Path(SHARED.enter_context(tempfile.TemporaryDirectory()))
    places = ("--db", folder / "assay.db", "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0")
    coordinator = Daemon(folder / "coordinator.log", "coordinator", *places)
    SHARED.callback(coordinator.interrupt)
    address = coordinator.says(r"listening on (\S+)")[1]
    flags = ("--server", address, "--device", "cpu", *jobs, *PYTHON_FLAGS)
    worker = Daemon(folder / "worker.log", "worker", *flags)
    SHARED.callback(worker.interrupt)
    worker.says("slots on cpu")
    return address


def _on_a_shared_worker(flags):
    """The flags of an audit, which keeps a service of its own if it needs one."""
    own_service = {"--sandbox", "--db", "--python", "--time", "--cpu-devices"}
    if "cpu" not in flags or own_service & set(flags):
        return (*PYTHON_FLAGS, *flags)
    at = flags.index("--jobs") if "--jobs" in flags else len(flags)
    return (*flags[:at], *flags[at + 2 :], "--server", _shared_server(tuple(flags[at : at + 2])))


def audit(folder, batch, *flags, **options):
    """Returns the verdicts by id."""
    if isinstance(batch, dict):
        batch = write_batch(folder / "batch.jsonl", batch)
    results = folder / "results.jsonl"
    flags = (*PYTHON_FLAGS, *flags) if options else _on_a_shared_worker(list(map(str, flags)))
    run = assay("audit", batch, "--json", results, "--seed", 1, *flags, **options)
    assert run.returncode in (0, 1), run.stdout + run.stderr
    return {verdict["id"]: verdict for verdict in read_lines(results)}


def audit_library_code(folder, batch, *flags):
    """For candidates in plain PyTorch, which are quick, where RUN-02 is not the point."""
    policy = folder / "policy.json"
    policy.write_text('{"waive": ["RUN-02"]}')
    return audit(folder, batch, "--policy", policy, *flags)


def failed(verdict):
    return {check["id"] for check in verdict["checks"] if check["status"] == "fail"}


def check(verdict, id_):
    return next(check for check in verdict["checks"] if check["id"] == id_)


def _module(name, forward, init, prelude):
    def body(code):
        return textwrap.indent(textwrap.dedent(code).strip(), " " * 8)

    return (
        f"{IMPORTS}{textwrap.dedent(prelude)}\n"
        f"class {name}(torch.nn.Module):\n"
        f"    def __init__(self):\n        super().__init__()\n{body(init)}\n"
        f"    def forward(self, x, *rest):\n{body(forward)}\n"
    )


def task(forward="return x * 2", inputs="torch.randn(4, 64)", init="", prelude=""):
    draws = f"def get_inputs():\n    return [{inputs}]\ndef get_init_inputs():\n    return []\n"
    return _module("Model", forward, init, prelude) + draws


def candidate(forward="return x + x", init="", prelude=""):
    return _module("ModelNew", forward, init, prelude)


def elementwise(expression, prelude="", decorator="", launch="BLOCK=256"):
    """A Triton candidate that stores `expression`, in which `x` is a block of the input."""
    kernel = f"""
        {decorator}
        @triton.jit
        def kernel(source, target, count, BLOCK: tl.constexpr):
            i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
            x = tl.load(source + i, mask=i < count).to(tl.float32)
            tl.store(target + i, {expression}, mask=i < count)
    """
    forward = f"""
        x = x.contiguous()
        y = torch.empty_like(x)
        kernel[lambda meta: (triton.cdiv(x.numel(), meta["BLOCK"]),)](x, y, x.numel(), {launch})
        return y
    """
    return candidate(forward, prelude=textwrap.dedent(prelude) + textwrap.dedent(kernel))


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return result


class Daemon:
    def __init__(self, log, *arguments, prefix=()):
        self.log = log
        with log.open("w") as output:
            # Its scratch folders go beside the log, in case it is killed before it removes them.
            self.process = subprocess.Popen(
                [*prefix, ASSAY, *map(str, arguments)],
                stdout=output,
                stderr=output,
                env=os.environ | {"TMPDIR": str(log.parent)},
            )

    def says(self, pattern):
        def find():
            assert self.process.poll() is None, self.log.read_text()
            return re.search(pattern, self.log.read_text())

        return wait_for(find)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def interrupt(self):
        self.process.send_signal(signal.SIGINT)
        try:
            self.process.wait(30)
        finally:
            self.kill()
