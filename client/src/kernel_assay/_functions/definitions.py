"""Reads a live function's source. Triton needs it, and unlike bytecode it suits any Python."""

import ast
import dis
import functools
import linecache
import operator
from collections.abc import Iterator
from dataclasses import dataclass
from types import CodeType
from typing import Any

from .._errors import InputError

_Node = ast.FunctionDef | ast.Lambda


@dataclass(frozen=True)
class Definition:
    text: str
    """The function without its decorators, on the lines that it has in its file, and no more."""
    globals: set[str]
    attributes: set[str]
    jit_names: set[str]
    """Those in annotations and defaults, which Triton evaluates again."""


def definition_of(code: CodeType) -> Definition:
    source = _source_of(code)
    node = _node_of(code, source)
    text = _text_of(node, source)
    hints = (getattr(one, key, None) for one in ast.walk(node) for key in ("annotation", "returns"))
    evaluated = (part for one in (node.args, *hints) if one for part in ast.walk(one))
    return Definition(
        text,
        set(_globals_in(_compiled(text, code))),
        {part.attr for part in ast.walk(node) if isinstance(part, ast.Attribute)},
        {part.id for part in evaluated if isinstance(part, ast.Name)},
    )


def decorated_definition_of(code: CodeType) -> Definition:
    """With its decorators, to be run at the top level, where enclosed names are globals too."""
    source = _source_of(code)
    named = [
        node
        for (name, first), nodes in _functions_in(source).items()
        for node in nodes
        if name == code.co_name and first <= code.co_firstlineno <= node.lineno
    ]
    if not named or not isinstance(node := named[0], ast.FunctionDef) or not node.decorator_list:
        raise InputError(f"define {code.co_name} with its decorator, or in a module to import")
    first = node.decorator_list[0].lineno
    lines = source.split("\n")[first - 1 : node.end_lineno]
    text = "if True:" * bool(node.col_offset) + "\n" * (first - 1) + "\n".join(lines) + "\n"
    return Definition(
        text,
        set(_globals_in(compile(text, code.co_filename, "exec", dont_inherit=True))),
        {part.attr for part in ast.walk(node) if isinstance(part, ast.Attribute)},
        set(),
    )


def statement_around(code: CodeType) -> str:
    """The one at the top level of its file, or of the block that only a script runs."""
    statements = ast.parse(_source_of(code)).body
    while True:
        last = (one for one in statements if code.co_firstlineno <= (one.end_lineno or 0))
        found = next(last)
        if not isinstance(found, ast.If) or ast.unparse(found.test) != "__name__ == '__main__'":
            return ast.unparse(found)
        statements = found.body + found.orelse


def _source_of(code: CodeType) -> str:
    linecache.checkcache(code.co_filename)
    source = "".join(linecache.getlines(code.co_filename))
    if not source:
        raise InputError(
            f"Python has kept no source of {code.co_name}, from {code.co_filename}; define it in a "
            "file or a notebook's cell"
        )
    return source


def _text_of(node: _Node, source: str) -> str:
    text = ast.get_source_segment(source, node, padded=isinstance(node, ast.FunctionDef)) or ""
    if isinstance(node, ast.Lambda) and "\n" in text:
        text = f"({text})"
    opening = "if True:" if text[0].isspace() else ""
    return opening + "\n" * (node.lineno - 1) + text + "\n"


def _node_of(code: CodeType, source: str) -> _Node:
    nodes = _functions_in(source).get((code.co_name, code.co_firstlineno), [])
    if len(nodes) > 1:
        spans = [span for span in getattr(code, "co_positions", list)() if None not in span]
        holding = [node for node in nodes if any(_holds(node, *span) for span in spans)]
        # A lambda that gives a constant has no columns, and under Python 3.10 none has.
        parts = operator.attrgetter("co_code", "co_consts", "co_names", "co_varnames")
        nodes = holding[-1:] or [
            node for node in nodes if parts(_compiled(_text_of(node, source), code)) == parts(code)
        ]
    if not nodes:
        raise InputError(
            f"{code.co_filename} has changed since {code.co_name} was loaded; reload it"
        )
    return nodes[0]


@functools.lru_cache(16)
def _functions_in(source: str) -> dict[tuple[str, int], list[_Node]]:
    """By name and first line, the outermost first."""
    found: dict[tuple[str, int], list[_Node]] = {}
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, _Node):
            line = min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))
            found.setdefault((getattr(node, "name", "<lambda>"), line), []).append(node)
    return found


def _holds(node: _Node, line: int, end_line: int, column: int, end_column: int) -> bool:
    body = node.body
    return (
        isinstance(body, ast.expr)
        and (body.lineno, body.col_offset) <= (line, column) < (end_line, end_column)
        and (end_line, end_column) <= (body.end_lineno, body.end_col_offset)
    )


def _compiled(text: str, loaded: CodeType) -> CodeType:
    """Not `loaded` itself, which pytest may have rewritten, or an edit outdated."""
    outer: Any = ast.parse(f"def enclosing({', '.join(loaded.co_freevars)}): pass")
    if loaded.co_name.isidentifier() and loaded.co_name not in loaded.co_freevars:
        outer.body[0].body = ast.parse(f"global {loaded.co_name}").body
    outer.body[0].body += ast.parse(text).body
    [enclosing] = _inner(compile(outer, loaded.co_filename, "exec", dont_inherit=True))
    return list(_inner(enclosing))[-1]


def _inner(code: CodeType) -> Iterator[CodeType]:
    return (constant for constant in code.co_consts if isinstance(constant, CodeType))


def _globals_in(code: CodeType) -> Iterator[str]:
    for instruction in dis.get_instructions(code):
        if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            yield instruction.argval
    for inner in _inner(code):
        yield from _globals_in(inner)
