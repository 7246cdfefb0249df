"""A seeded fault, as a replacement of one stretch of a candidate's text."""

import ast
import itertools
from typing import NamedTuple

OPERATORS = (
    *("mask", "bound", "stride", "constant", "operator", "accumulator", "backward"),
    *("guard", "extreme", "index", "unwritten", "race", "configuration"),
    *("argument", "overwrite", "decoy"),
)


class Edit(NamedTuple):
    start: int
    end: int
    text: str
    operator: str

    def applied_to(self, code: str) -> str:
        return code[: self.start] + self.text + code[self.end :]


class Source:
    """A candidate's code, with the place of each node in it, and the code of its task."""

    def __init__(self, code: str, task: str = "") -> None:
        self.code = code
        self.task = ast.parse(task)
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

    def replace(self, node: ast.expr | ast.stmt, by: ast.AST | str, operator: str) -> Edit:
        """The new text must bind at least as tightly as its place needs."""
        return Edit(*self.span(node), by if isinstance(by, str) else ast.unparse(by), operator)

    def _offset(self, line: int, utf8_column: int) -> int:
        return self._starts[line - 1] + len(self._lines[line - 1].encode()[:utf8_column].decode())
