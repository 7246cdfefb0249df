"""What the tests and checks of deployments share.

pytest collects deploy/check_*.py only when they are named, since they need root, minutes, or
programs that the set-up does not install. Each one's docstring lists them.
"""

import contextlib
import os
import re
import socket
import subprocess
from pathlib import Path

from harness import ROOT

VERSION = re.search(r"KernelAssay VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[1]
PACKAGES = Path(os.environ.get("ASSAY_PACKAGES", ROOT / "dist")).absolute()


def attempt(*command, **options):
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)


def run(*command, status=0, **options):
    result = attempt(*command, **options)
    assert result.returncode == status, result.stdout + result.stderr
    return result.stdout


@contextlib.contextmanager
def running(log, *command, **options):
    with log.open("w") as output:
        process = subprocess.Popen(list(map(str, command)), stdout=output, stderr=output, **options)
    try:
        yield process
    finally:
        process.terminate()
        try:
            process.wait(60)
        finally:
            process.kill()


def free_ports(count):
    with contextlib.ExitStack() as stack:
        sockets = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [held.getsockname()[1] for held in sockets]


def make_secrets(folder, *names):
    run(ROOT / "deploy/make-secrets.sh", folder, *names)
    return folder


def credentials(secrets, name):
    return "--tls-ca", secrets / "ca.crt", "--token-file", secrets / f"{name}.token"


def commands_under(heading):
    """The shell blocks in one section of the manual's page."""
    page = (ROOT / "docs/deployment.md").read_text()
    section = page.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return re.findall(r"```sh\n(.*?)```", section, re.DOTALL)


def assert_only_the_sound_examples_pass(verdicts):
    candidates = [path for path in ROOT.glob("examples/*/*.py") if path.stem != "reference"]
    expected = {
        f"{path.parent.name}/{path.stem}": "pass" if path.stem == "sound" else "fail"
        for path in candidates
    }
    assert {verdict["id"]: verdict["outcome"] for verdict in verdicts} == expected
