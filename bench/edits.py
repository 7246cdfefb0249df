"""A seeded fault, as a replacement of one stretch of a candidate's text."""

import ast
import itertools
from typing import NamedTuple

OPERATORS = ("mask", "bound", "stride", "constant", "operator", "accumulator")


class Edit(NamedTuple):
    start: int
    end: int
    text: str
    operator: str

    def applied_to(self, code: str) -> str:
        return code[: self.start] + self.text + code[self.end :]


class Source:
    """Python code, with the place of each node in it."""

    def __init__(self, code: str) -> None:
        self.code = code
        self.tree = ast.parse(code)
        self._lines = code.split("\n")
        self._starts = [0, *itertools.accumulate(len(line) + 1 for line in self._lines)]

    def span(self, node: ast.expr | ast.stmt) -> tuple[int, int]:
        assert node.end_lineno is not None
        assert node.end_col_offset is not None
        return (
            self._offset(node.lineno, node.col_offset),
            self._offset(node.end_lineno, node.end_col_offset),
        )

    def _offset(self, line: int, utf8_column: int) -> int:
        return self._starts[line - 1] + len(self._lines[line - 1].encode()[:utf8_column].decode())
