"""Finds the line of the candidate's source that an exception comes from."""

import ast
import linecache
import re
import traceback
from collections.abc import Iterator
from pathlib import Path
from types import TracebackType
from typing import Any

from triton.compiler.errors import CompilationError

from assay_runner import source

# A longer statement is quoted from its faulty line on.
_WIDTH = 240
# As nvcc, NVRTC and GCC begin an error, and the line below it.
_DIAGNOSTIC = re.compile(r"^([^\s:(][^:(\n]*)[:(](\d+)[:)\d]*: (?:\w+ )?error.*\n?(.*)", re.M)
# CuTe DSL and Helion say in the message where a kernel is at fault.
_PLACE = re.compile(r'(/[^\s"]+\.py)(?::|", line )(\d+)')
# The Python that languages/cuda/whole_file.py puts round a CUDA file is not the candidate's.
# Nor is the Python that assay_formats puts round a solution's files, which lie in a folder.
_WRAPPER = re.compile("import load_inline as _load_inline|from assay_formats import")
_CANDIDATES_FILE = re.compile(rf"(^|/){source.CANDIDATE}(/|\.py$)")


def quote(error: BaseException, trace: TracebackType | None) -> str:
    """On one line. Empty if the candidate's code had no part in it, as in a task's error."""
    errors = list(_with_causes(error))
    traces = [trace, *(cause.__traceback__ for cause in errors[1:])]
    places = [place for pair in zip(errors, traces, strict=True) for place in _places(*pair)]
    own = [(path, line) for path, line in places if _CANDIDATES_FILE.search(path)]
    if not own:
        return ""
    path, line = own[0]
    try:
        code = Path(path).read_text(encoding="utf-8")
    except (OSError, UnicodeError):  # The candidate can remove or change its file.
        return ""
    found = _in_kernel(errors) or _in_extension(str(error), code)
    return (found or ("" if _WRAPPER.search(code) else _statement(code, line)))[:_WIDTH]


def _with_causes(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__


def _places(error: BaseException, trace: TracebackType | None) -> list[tuple[str, int]]:
    """Files and lines, the innermost first."""
    places = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(trace)]
    if isinstance(error, SyntaxError) and error.filename and error.lineno:
        places.append((error.filename, error.lineno))
    places += ((path, int(line)) for path, line in _PLACE.findall(str(error)))
    return places[::-1]


def _in_kernel(errors: list[BaseException]) -> str:
    """Triton raises once for each function on the way, the last of which may be its own."""
    # It has read each kernel through linecache, perhaps from another file than the launch's.
    own = filter(_CANDIDATES_FILE.search, list(linecache.cache))
    code = "".join(line for path in own for line in linecache.getlines(path))
    for error in reversed(errors):
        if not isinstance(error, CompilationError) or not hasattr(error.node, "lineno"):
            continue
        # Triton's copy of a function is dedented.
        if error.src and "".join(error.src.split()) in "".join(code.split()):
            return _statement(error.src, error.node.lineno)
    return ""


def _in_extension(log: str, code: str) -> str:
    """From the file, since nvcc's own excerpt has its macros expanded. PyTorch adds lines to it."""
    if not (diagnostic := _DIAGNOSTIC.search(log)):
        return ""
    linecache.checkcache(diagnostic[1])
    # NVRTC has no file, and quotes the line as it was written.
    line = (linecache.getline(diagnostic[1], int(diagnostic[2])) or diagnostic[3]).strip()
    constants = (node.value for node in _nodes(code) if isinstance(node, ast.Constant))
    return line if any(isinstance(text, str) and line in text for text in constants) else ""


def _statement(code: str, line: int) -> str:
    """Of a compound statement, or of code that does not parse, only that line."""
    first = last = line
    for node in _nodes(code):
        is_simple = isinstance(node, ast.stmt) and not {"body", "cases"} & set(node._fields)
        if is_simple and node.lineno <= line <= node.end_lineno:
            first, last = node.lineno, node.end_lineno
    lines = [text.strip() for text in code.split("\n")]
    whole = " ".join(lines[first - 1 : last])
    return whole if len(whole) <= _WIDTH else " ".join(lines[line - 1 : last])


def _nodes(code: str) -> Iterator[Any]:
    try:
        return ast.walk(ast.parse(code))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return iter(())
