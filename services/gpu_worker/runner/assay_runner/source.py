"""Turns submitted code into a Python module."""

import sys
from pathlib import Path
from types import CodeType, ModuleType

from assay_runner.reply import NO_ANSWER

# The module names that submitted code runs under.
TASK = "assay_task"
CANDIDATE = "assay_candidate"


def compile_module(code: str, name: str) -> CodeType:
    """Keeps the code in a file, where Triton and tracebacks read it again."""
    if code == NO_ANSWER:
        raise ValueError(code.removeprefix("# "))
    path = Path.cwd() / f"{name}.py"
    path.unlink(missing_ok=True)
    path.write_text(code, encoding="utf-8")
    return compile(code, str(path), "exec", dont_inherit=True)


def run_module(code: CodeType, name: str) -> ModuleType:
    module = ModuleType(name)
    module.__file__ = code.co_filename
    sys.modules[name] = module
    exec(code, module.__dict__)
    return module
