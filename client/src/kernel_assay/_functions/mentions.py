"""Reads which modules and files a source refers to, without running it."""

import ast
import contextlib
import dataclasses
import fnmatch
import importlib.util
import re
import sys
from collections.abc import Iterator
from pathlib import PurePosixPath

_INCLUDE = re.compile(r"""#\s*include\s*["<]([^">\n]+)""")
_DOTTED = re.compile(r"\w*(\.+\w+)+")
_NEVER_RUNS = re.compile(r"__name__ == '__main__'|(\w+\.)?TYPE_CHECKING")
_LISTS_MODULES = re.compile(r"\b(iter_modules|walk_packages)\(.*__(path|file)__")


@dataclasses.dataclass
class Mentions:
    # In full. Some are only members of a module.
    modules: set[str] = dataclasses.field(default_factory=set)
    # Its strings, cut at each slash, with a star for what is computed.
    words: set[str] = dataclasses.field(default_factory=set)
    includes: set[str] = dataclasses.field(default_factory=set)

    def patterns(self, suffix: str) -> set[str]:
        """For the names of files."""
        return {
            f"*{word}" if word.startswith(".") else word
            for word in self.words
            if word.endswith(suffix)
        }


def in_c(source: str) -> Mentions:
    return Mentions(includes={PurePosixPath(path).name for path in _INCLUDE.findall(source)})


def in_python(source: str | bytes, package: str) -> Mentions:
    """Relative imports start from `package`."""
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):  # The sandbox says so, if the file is imported at all.
        return Mentions()
    found, bound, chains = Mentions(), {}, set()
    for node in _running(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                found.modules.add(alias.name)
                root = alias.name.partition(".")[0]
                bound[alias.asname or root] = alias.name if alias.asname else root
        elif isinstance(node, ast.ImportFrom):
            for home in _resolved("." * node.level + (node.module or ""), package):
                for alias in node.names:
                    found.modules.add(f"{home}.{alias.name}")
                    if alias.name == "*":
                        listed = getattr(sys.modules.get(home), "__all__", ())
                        found.modules |= {f"{home}.{name}" for name in listed}
                    bound[alias.asname or alias.name] = f"{home}.{alias.name}"
        elif isinstance(node, ast.Attribute) and (chain := _chain(node)):
            chains.add(chain)
        elif isinstance(node, ast.JoinedStr):
            parts = (
                str(one.value) if isinstance(one, ast.Constant) else "*" for one in node.values
            )
            text = "".join(parts)
            found.words.update(text.split("/"))
            found.includes |= in_c(text).includes
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            found.words.update(re.sub(r"\{\w*\}|%[ds]", "*", node.value).split("/"))
            found.includes |= in_c(node.value).includes
            # As import_module takes it.
            if _DOTTED.fullmatch(node.value) and _is_in(node.value, package):
                found.modules.update(_resolved(node.value, package))
    # A package may import a module only once it is asked for it.
    found.modules |= {".".join((bound[root], *rest)) for root, *rest in chains if root in bound}
    text = source if isinstance(source, str) else source.decode(errors="replace")
    if package and _LISTS_MODULES.search(text):
        found.modules |= {name for name in list(sys.modules) if name.startswith(f"{package}.")}
    return found


def names_file(by: Mentions, home: PurePosixPath, file: PurePosixPath, words: set[str]) -> bool:
    """Whether code in the folder `home` does. Some code's `words` must name any other folder."""
    if file.name in by.includes:
        return True
    way = [part for at, part in enumerate(file.parent.parts) if home.parts[at : at + 1] != (part,)]
    patterns = by.patterns(file.suffix)
    if file.suffix == ".json" and not way:  # Not every one that lies beside the code.
        patterns = {pattern for pattern in patterns if not pattern.startswith("*")}
    return (not way or way[0] in words) and any(fnmatch.fnmatch(file.name, one) for one in patterns)


def _running(node: ast.AST) -> Iterator[ast.AST]:
    """As ast.walk, less the blocks that never run in an imported module."""
    pending = [node]
    while pending:
        yield (node := pending.pop())
        if isinstance(node, ast.If) and _NEVER_RUNS.fullmatch(ast.unparse(node.test)):
            pending += node.orelse
        elif isinstance(node, ast.JoinedStr):
            pending += (part for part in node.values if not isinstance(part, ast.Constant))
        else:
            pending += ast.iter_child_nodes(node)


def _is_in(name: str, package: str) -> bool:
    return name.partition(".")[0] in ("", package.partition(".")[0])


def _chain(node: ast.expr) -> tuple[str, ...]:
    if isinstance(node, ast.Attribute) and (owner := _chain(node.value)):
        return *owner, node.attr
    return (node.id,) if isinstance(node, ast.Name) else ()


def _resolved(name: str, package: str) -> Iterator[str]:
    with contextlib.suppress(ImportError):
        yield importlib.util.resolve_name(name, package)
