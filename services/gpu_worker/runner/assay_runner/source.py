"""Turns submitted text into a Python module."""

import ast
import builtins
import re
import sys
import textwrap
from collections.abc import Sequence
from pathlib import Path
from types import CodeType, ModuleType
from typing import NamedTuple

# The module names that submitted code runs under.
TASK = "assay_task"
CANDIDATE = "assay_candidate"

_FENCE = re.compile(
    r"^[ \t]*(?:[^`\n]*?)(?P<ticks>`{3,})[ \t]*(?P<language>[\w+#-]*)[^`\n]*\n"
    r"(?P<code>.*?)(?:^[ \t]*(?P=ticks)|\Z)",
    re.MULTILINE | re.DOTALL,
)
_PYTHON_FENCES = ("", "py", "python", "python3", "triton")


def extract_code(text: str, entry_points: Sequence[str]) -> str:
    """Returns the text if it is Python, or else the code in a model's fenced reply."""
    text = text.removeprefix("\ufeff").replace("\r\n", "\n")
    if _parses(text):
        return text
    blocks = [
        textwrap.dedent(fence["code"])
        for fence in _FENCE.finditer(text)
        if fence["language"].lower() in _PYTHON_FENCES
    ]
    # A reply may draft the class several times, and show its use afterwards.
    defining = (
        place
        for name in entry_points
        for place in reversed(range(len(blocks)))
        if re.search(rf"^(?:class|def) {re.escape(name)}\b", blocks[place], re.MULTILINE)
    )
    last = next(defining, None)
    if last is None:
        return max(blocks, key=len, default=text)
    code = blocks[last]
    for earlier in reversed(blocks[:last]):
        if _parses(code) and _parses(earlier) and _names(code).missing & _names(earlier).bound:
            code = f"{earlier}\n{code}"
    return code


def compile_module(code: str, name: str) -> CodeType:
    """Keeps the code in a file, where Triton and tracebacks read it again."""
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


def _parses(text: str) -> bool:
    try:
        ast.parse(text)
    except (SyntaxError, ValueError):
        return False
    return True


class _Names(NamedTuple):
    bound: set[str]
    # Used, but bound nowhere in the code.
    missing: set[str]


def _names(code: str) -> _Names:
    bound: set[str] = set()
    used: set[str] = set()
    for node in ast.walk(ast.parse(code)):
        match node:
            case ast.Name(ctx=ast.Load()):
                used.add(node.id)
            case ast.Name(id=name) | ast.arg(arg=name):
                bound.add(name)
            case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
                bound.add(name)
            case ast.alias():
                bound.add((node.asname or node.name).partition(".")[0])
    return _Names(bound, used - bound - set(dir(builtins)))
