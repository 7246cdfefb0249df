"""Copies out of our own modules just the definitions that a script uses."""

import ast
import importlib.util
from collections.abc import Iterable
from pathlib import Path

_PACKAGE = "assay_runner"


def source_of(module: str) -> str:
    spec = importlib.util.find_spec(f"{_PACKAGE}.{module}")
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError(module)
    return Path(spec.origin).read_text(encoding="utf-8")


def needed_for(names: Iterable[str], modules: Iterable[str]) -> tuple[str, str]:
    """The imports and the definitions that the names depend on, in the modules' order."""
    imports: dict[str, str] = {}
    texts: dict[str, str] = {}
    uses: dict[str, set[str]] = {}
    for module in modules:
        source = source_of(module)
        lines = source.splitlines()
        for node in ast.parse(source).body:
            imports |= _imports_in(node)
            if name := _defined_by(node):
                first = min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))
                texts[name] = "\n".join(lines[first - 1 : node.end_lineno])
                uses[name] = {part.id for part in ast.walk(node) if isinstance(part, ast.Name)}

    needed: set[str] = set()
    pending = set(names)
    while pending:
        needed |= pending
        pending = {used for name in pending for used in uses.get(name, ())} - needed
    statements = sorted(
        (statement for name, statement in imports.items() if name in needed),
        key=lambda statement: (statement.startswith("from"), statement),
    )
    return "\n".join(statements), "\n\n\n".join(texts[name] for name in texts if name in needed)


def _imports_in(node: ast.stmt) -> dict[str, str]:
    match node:
        case ast.Import(names=aliases):
            lead = "import"
        case ast.ImportFrom(module=str(module), names=aliases) if not module.startswith(_PACKAGE):
            lead = f"from {module} import"
        case _:
            return {}
    return {alias.asname or alias.name: f"{lead} {ast.unparse(alias)}" for alias in aliases}


def _defined_by(node: ast.stmt) -> str | None:
    match node:
        case (
            ast.FunctionDef(name=name)
            | ast.ClassDef(name=name)
            | ast.Assign(targets=[ast.Name(id=name)])
            | ast.AnnAssign(target=ast.Name(id=name))
        ):
            return name
    return None
