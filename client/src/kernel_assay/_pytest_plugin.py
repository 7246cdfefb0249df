"""The `assay` fixture. pytest loads this file through the package's entry point."""

import contextlib
import dataclasses
import shlex
from collections.abc import Callable, Iterator
from typing import Any

import pytest

from . import Client, Outcome, Verdict, audit
from ._batch import Settings

# How the worker's stand-in for a script starts, as for a decoy.
_CANNOT_SHOW = "#!/usr/bin/env python3\n# No script can show "


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("assay", "Kernel Assay").addoption
    add("--assay-server", metavar="HOST:PORT", help="audit there, and not on a private worker")
    add("--assay-seed", metavar="N", type=int, help="repeat an earlier audit's probes")


@pytest.fixture(scope="session")
def assay(
    pytestconfig: pytest.Config, tmp_path_factory: pytest.TempPathFactory
) -> Iterator[Callable[..., Verdict]]:
    """Takes the arguments of kernel_assay.audit, and fails the test unless the kernel passes."""
    server, seed = pytestconfig.getoption("assay_server"), pytestconfig.getoption("assay_seed")

    def require_pass(*given: Any, settings: Settings = Settings(), **named: Any) -> Verdict:
        __tracebackhide__ = True
        if seed is not None:
            settings = dataclasses.replace(settings, seed=seed)
        named = {"client": client, "shrink": True} | named
        verdict = audit(*given, settings=settings, **named)
        if verdict.outcome is Outcome.FAIL:
            saved = _saved_script(verdict, tmp_path_factory)
            raise AssertionError(f"{verdict}\n{saved}Repeat it with --assay-seed={verdict.seed}")
        if verdict.outcome is not Outcome.PASS:
            # No AssertionError, which a test that expects a wrong kernel would take for one.
            pytest.fail(f"The kernel was not judged.\n{verdict}")
        return verdict

    with Client(server) if server else contextlib.nullcontext() as client:
        yield require_pass


def _saved_script(verdict: Verdict, folders: pytest.TempPathFactory) -> str:
    if not verdict.counterexample or verdict.counterexample.script.startswith(_CANNOT_SHOW):
        return ""
    script = folders.mktemp("assay") / "replay.py"
    script.write_text(verdict.counterexample.script, encoding="utf-8")
    return f"Replay that case with: python {shlex.quote(str(script))}\n"
