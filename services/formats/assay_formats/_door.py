"""What formats share at the door: reading users' files, and writing the texts of a pair."""

import dataclasses
import json
import pprint
from collections.abc import Callable, Collection, Iterator
from pathlib import Path, PurePosixPath
from typing import Any, NoReturn

Json = dict[str, Any]

_REQUIRED = object()
_KINDS = {
    str: "a string",
    int: "a whole number",
    float: "a number",
    bool: "true or false",
    list: "a list",
    dict: "an object",
}


class InputError(Exception):
    """Its message names the file and the cause."""


@dataclasses.dataclass
class Pair:
    task: str
    solution: str
    # The file that the candidate came from.
    path: Path
    reference: str
    candidate: str
    # Turns the pair's verdict into the format's own records, if it has any.
    traces: Callable[[Json], list[Json]] | None = None


class Node:
    """A value in a user's file, which knows its place there."""

    def __init__(self, value: Any, file: object, key: str = "") -> None:
        self.value, self.file, self.key = value, file, key

    def refuse(self, cause: str) -> NoReturn:
        subject = f'the key "{self.key}"' if self.key else "it"
        raise InputError(f"{self.file}: {subject} {cause}")

    def __getitem__(self, key: str) -> "Node":
        return Node(self.of(dict).get(key), self.file, f"{self.key}.{key}".removeprefix("."))

    def of(self, kind: type, default: Any = _REQUIRED) -> Any:
        if self.value is None and default is not _REQUIRED:
            return default
        if self.value is None:
            self.refuse("is missing" if self.key else "is empty")
        if kind is int and isinstance(self.value, float) and self.value.is_integer():
            return int(self.value)
        if type(self.value) is not kind and (kind, type(self.value)) != (float, int):
            self.refuse(f"must be {_KINDS[kind]}, not {self.value!r:.40}")
        return self.value

    def among(self, choices: Collection[str]) -> str:
        choice: str = self.of(str)
        if choice not in choices:
            self.refuse(f"must be one of {', '.join(choices)}, not {choice!r:.40}")
        return choice

    def size(self) -> int:
        size: int = self.of(int)
        if not 0 <= size < 2**63:
            self.refuse(f"must be a size, not {size!r:.40}")
        return size

    def relative_path(self) -> str:
        """One that stays inside its folder."""
        path = PurePosixPath(self.of(str))
        if path.is_absolute() or ".." in path.parts or not path.name or "\0" in self.value:
            self.refuse(f'must be a relative path without "..", not {self.value!r:.80}')
        return str(path)

    def items(self) -> Iterator[tuple[str, "Node"]]:
        return ((key, self[key]) for key in self.of(dict, {}))

    def __iter__(self) -> Iterator["Node"]:
        for index, item in enumerate(self.of(list, [])):
            yield Node(item, self.file, f"{self.key}[{index}]")


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8") from None


def read_json(path: Path) -> Node:
    return _parsed(read_text(path), path, 0)


def read_json_lines(path: Path) -> list[Node]:
    lines = enumerate(read_text(path).split("\n"), 1)
    return [_parsed(line, path, number) for number, line in lines if line.strip()]


def _parsed(text: str, path: Path, line: int) -> Node:
    place = f"{path}:{line}" if line else path

    def without_repeats(items: list[tuple[str, Any]]) -> Json:
        found: Json = {}
        for key, value in items:
            if found.setdefault(key, value) != value:
                raise InputError(f'{place}: the key "{key}" is there twice')
        return found

    try:
        return Node(
            json.loads(text.removeprefix("\ufeff"), object_pairs_hook=without_repeats), place
        )
    except json.JSONDecodeError as error:
        cause = f"not valid JSON at column {error.colno} ({error.msg})"
        raise InputError(f"{path}:{line or error.lineno}: {cause}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{place}: not valid JSON ({error})") from None


def reference_text(format_name: str, parameters: list[str], **problem: object) -> str:
    """A task whose `__problem__` is the format's `Problem`, made from these arguments."""
    listed = ", ".join(parameters)
    return f"""{_imports(format_name)}
__problem__ = {_call(f"{format_name}.Problem", problem)}
CONTRACT = __problem__.contract()


class Model(torch.nn.Module):
    def forward(self, {listed}):
        return __problem__.run({listed})


def get_inputs():
    return __problem__.inputs_of(0)


def get_init_inputs():
    return []
"""


def candidate_text(format_name: str, **solution: object) -> str:
    """A candidate that calls what the format's `load_solution` makes of these arguments."""
    return f"""{_imports(format_name)}
solution = {_call(f"{format_name}.load_solution", solution)}


class ModelNew(torch.nn.Module):
    def forward(self, *inputs):
        return solution(*inputs)
"""


def _imports(format_name: str) -> str:
    return f"from math import inf, nan\n\nimport torch\nfrom assay_formats import {format_name}\n"


def _call(function: str, arguments: dict[str, object]) -> str:
    lines = [f"{function}("]
    for name, value in arguments.items():
        start = f"    {name}="
        literal = pprint.pformat(value, width=140, sort_dicts=False)
        lines.append(start + literal.replace("\n", "\n" + " " * len(start)) + ",")
    return "\n".join([*lines, ")"])
