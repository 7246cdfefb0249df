"""For a replay script: takes definitions from a script or a file of tests as it is now.

To import the file would run its audits, so only the statements that a name depends on are run.
"""

import __future__

import ast
import dis
import inspect
from collections.abc import Iterator
from pathlib import Path
from types import CodeType
from typing import Any

_MAIN_GUARD = "__name__ == '__main__'"


class CannotTellError(Exception):
    """A script exits with 2 for it."""


class PresentFile:
    """`copy` lies in the candidate's folder. The values of the `held` names come from the audit."""

    def __init__(self, origin: str, copy: Path, package: str, held: list[str]) -> None:
        try:
            source = Path(origin).read_bytes()
        except OSError as error:
            raise CannotTellError(f"the kernel's source cannot be read: {error}") from error
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(source)
        self._origin, self._held = origin, set(held)
        self.scope: dict[str, Any] = {
            "__name__": copy.stem,
            "__file__": str(copy),
            "__package__": package,
        }
        self._statements = list(_top_level(ast.parse(source, str(copy)).body))
        lazy = b"from __future__ import annotations" in source
        flags = __future__.annotations.compiler_flag * lazy
        self._codes = [
            compile(ast.Module([one], []), str(copy), "exec", flags, dont_inherit=True)
            for one in self._statements
        ]
        self._done: set[int] = set()

    def hold(self, values: dict[str, Any]) -> None:
        self.scope.update(values)

    def require(self, statement: str) -> None:
        """What it defines inside is the audit's copy, which an edit has made stale."""
        if statement not in map(ast.unparse, self._statements):
            raise CannotTellError(
                f"{self._origin} has changed around a lambda or a nested definition, and only what "
                "is defined at its top level can be read again; audit the kernel again"
            )

    def get(self, name: str) -> Any:
        pairs = list(zip(self._statements, self._codes, strict=True))
        imported = {bound for one, code in pairs if _imports(one) for bound in _stored(code)}
        binds = [_stored(code) | (_changed(one) - imported) for one, code in pairs]
        chosen: set[int] = set()
        needed, pending = set(self._held), {name, "*"}
        while pending:
            needed |= pending
            found = {at for at, names in enumerate(binds) if names & pending} - chosen
            chosen |= found
            pending = {used for at in found for used in _loaded(self._codes[at])} - needed
        for at in sorted(chosen - self._done):
            self._done.add(at)
            exec(self._codes[at], self.scope)
        if name not in self.scope:
            raise CannotTellError(f"{self._origin} no longer defines {name}")
        return self.scope[name]


def require_constructor(cls: type, audited: str) -> None:
    """An instance has the attributes that it had in the audit."""
    if "__init__" not in vars(cls) or inspect.getsource(vars(cls)["__init__"]) != audited:
        raise CannotTellError(
            f"{cls.__name__}.__init__ has changed, and the module was built by the old one; "
            "audit the kernel again"
        )


def _top_level(statements: list[ast.stmt]) -> Iterator[ast.stmt]:
    for one in statements:
        if isinstance(one, ast.If) and ast.unparse(one.test) == _MAIN_GUARD:
            yield from _top_level(one.body)
        elif isinstance(one, ast.Import):  # One of its modules may be ours, and absent.
            yield from (ast.copy_location(ast.Import([name]), one) for name in one.names)
        else:
            yield one


def _imports(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Import | ast.ImportFrom)


def _stored(code: CodeType) -> set[str]:
    return {one.argval for one in dis.get_instructions(code) if one.opname == "STORE_NAME"}


def _loaded(code: CodeType) -> set[str]:
    loads = (
        one for one in dis.get_instructions(code) if one.opname in ("LOAD_NAME", "LOAD_GLOBAL")
    )
    inner = (_loaded(one) for one in code.co_consts if isinstance(one, CodeType))
    return {one.argval for one in loads}.union(*inner)


def _changed(statement: ast.stmt) -> set[str]:
    """As by `a[0] = b` or `a.append(b)`. A star stands for what `import *` may bind."""
    match statement:
        case ast.ImportFrom(names=[ast.alias(name="*")]):
            return {"*"}
        case (
            ast.Assign(targets=[target])
            | ast.AugAssign(target=target)
            | ast.Expr(value=ast.Call(func=ast.Attribute() as target))
        ):
            while isinstance(target, ast.Attribute | ast.Subscript):
                target = target.value
            return {target.id} if isinstance(target, ast.Name) else set()
    return set()
