"""What `assay` runs: "pairs" or "traces", the user's folder, then problems and their solutions.

It prints JSON Lines, as cli/files/python_program.h says. For traces, the verdicts are on standard
input.
"""

import collections
import importlib
import json
import os
import pkgutil
import sys
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType

from assay_formats._door import InputError, Json, Pair

_LACKS_A_PACKAGE = 11


def main(wanted: str, current_folder: str, *paths: str) -> None:
    try:
        os.chdir(current_folder)
        pairs = _pairs_in([Path(path) for path in paths])
        for line in _traces(pairs) if wanted == "traces" else _lines(pairs):
            print(json.dumps(line))
    except ModuleNotFoundError as error:
        print(json.dumps(error.name))
        sys.exit(_LACKS_A_PACKAGE)
    except OSError as error:
        print(json.dumps(f"{error.filename}: {error.strerror}"))
    except InputError as error:
        print(json.dumps(str(error)))


def _format_of(path: Path) -> ModuleType | None:
    for file in pkgutil.iter_modules([str(Path(__file__).parent)]):
        if not file.name.startswith("_"):
            module = importlib.import_module(f"assay_formats.{file.name}")
            if all((path / name).exists() for name in module.MARKER.split()):
                return module
    return None


def _pairs_in(paths: list[Path]) -> dict[str, Pair]:
    problems: list[tuple[ModuleType, Path, list[Path]]] = []
    for path in paths:
        if module := _format_of(path):
            problems.append((module, path, []))
        elif not problems:
            raise InputError(f"{path}: name a problem's folder first, and then its solutions")
        else:
            problems[-1][2].append(path)
    pairs = [pair for module, folder, files in problems for pair in module.read(folder, files)]
    namesakes = collections.Counter((pair.task, pair.solution) for pair in pairs)
    by_id: dict[str, Pair] = {}
    for pair in pairs:
        if namesakes[pair.task, pair.solution] > 1:
            pair.solution = str(pair.path)
        if by_id.setdefault(f"{pair.task}/{pair.solution}", pair) is not pair:
            raise InputError(f"{pair.path}: it is named twice")
    return by_id


def _lines(pairs: dict[str, Pair]) -> list[Json]:
    return [
        {
            "place": str(pair.path),
            "id": name,
            "task": pair.task,
            "reference": pair.reference,
            "candidate": pair.candidate,
        }
        for name, pair in pairs.items()
    ]


def _traces(pairs: dict[str, Pair]) -> Iterator[Json]:
    for verdict in map(json.loads, sys.stdin):
        if verdict["id"] not in pairs:
            raise InputError(f"--traces: the files no longer hold {verdict['id']!r}")
        yield from _traces_of(pairs.pop(verdict["id"]), verdict)
    for pair in pairs.values():
        yield from _traces_of(pair, {"outcome": None, "reason": "it has no verdict"})


def _traces_of(pair: Pair, verdict: Json) -> list[Json]:
    if pair.traces is None:
        raise InputError(f"--traces: the format of {pair.task} has no traces")
    return [{**line, "solution": pair.solution} for line in pair.traces(verdict)]
