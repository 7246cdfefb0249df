"""Finds the faults that can be seeded into CUDA source in a candidate's strings, token by token."""

import ast
import re
from collections.abc import Callable, Iterator

from edits import Edit, Source

_NOT_CODE = re.compile(r"//[^\n]*|/\*.*?\*/|^[ \t]*#[^\n]*", re.DOTALL | re.MULTILINE)
_DEVICE_FUNCTION = re.compile(r"\b__(?:global|device)__\b[^;{]*\{")
_SWAPS = {"+": "-", "-": "+", "*": "+", "/": "*", "+=": "=", "&&": "||"}
_BOUNDS = {"<": "<=", "<=": "<", ">": ">=", ">=": ">"}
_FUNCTIONS = {"fmaxf": "fminf", "fminf": "fmaxf", "expf": "exp2f", "rsqrtf": "sqrtf"}
_FLOAT = r"(?<![\w.])(\d+\.\d*(?:e[-+]?\d+)?|\d+e[-+]?\d+)"

_Rule = tuple[str, str, Callable[[str], str]]

# Each replaces its pattern's first group. The spaces round an operator tell it from a template's
# bracket, a pointer's star and a sign.
_DEVICE_RULES: tuple[_Rule, ...] = (
    ("mask", r"\bif \(([^();]* <=? [^();]*)\)", lambda _: "true"),
    ("mask", r"\bif \(([^();]* >=? [^();]*)\) return\b", lambda _: "false"),
    ("bound", r"(?<=[\w)\]]) ([<>]=?) (?!\d+\.)", _BOUNDS.__getitem__),
    ("bound", r"(?<=[\w)\]]) < (\w+)(?=[;)])", lambda limit: f"{limit} - 1"),
    ("stride", r"(?i)\* (\w*stride\w*)\b(?![\[(])", lambda _: "1"),
    ("constant", _FLOAT, lambda text: repr(2 * float(text) or 1.0)),
    ("operator", r"(?<=[\w)\]]) ([-+*/]|\+=|&&) ", _SWAPS.__getitem__),
    ("extreme", r"(-INFINITY|-FLT_MAX)\b", lambda _: "0.0f"),
    ("extreme", r"(-INFINITY|-FLT_MAX)\b", lambda _: "-1e9f"),
    ("race", r"\b(__syncthreads\(\));", lambda _: ""),
    ("operator", rf"\b({'|'.join(_FUNCTIONS)})\(", _FUNCTIONS.__getitem__),
)
# A change to these would only keep a loop from ending, which costs a time-out and shows nothing.
_ENDS_A_LOOP = re.compile(r"(> 0; \w+ (/|>>)=|\+=) [\w.]+\)")
_ROUNDING_UP = re.compile(r"\([^()]+( \+ [\w.]+ - 1)\) / ")


def edits(source: Source) -> Iterator[Edit]:
    for node in ast.walk(source.tree):
        if not (isinstance(node, ast.Constant) and isinstance(node.value, str)):
            continue
        if "__global__" not in node.value:
            continue
        start, end = source.span(node)
        code = _NOT_CODE.sub(lambda match: " " * len(match[0]), source.code[start:end])
        for match in _ROUNDING_UP.finditer(code):
            yield Edit(start + match.start(1), start + match.end(1), "", "bound")
        for first, last in _bodies(code):
            for operator, pattern, replace in _DEVICE_RULES:
                for match in re.compile(pattern).finditer(code, first, last):
                    begin, finish = match.span(1)
                    if not _ENDS_A_LOOP.match(code, begin):
                        yield Edit(start + begin, start + finish, replace(match[1]), operator)


def _bodies(code: str) -> Iterator[tuple[int, int]]:
    for head in _DEVICE_FUNCTION.finditer(code):
        depth = 1
        for brace in re.compile("[{}]").finditer(code, head.end()):
            depth += 1 if brace[0] == "{" else -1
            if depth == 0:
                yield head.end(), brace.start()
                break
