"""What the commands share: batches, options, and the call of `assay audit`."""

import argparse
import functools
import json
import math
import random
import runpy
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

ROOT = Path(__file__).resolve().parent.parent
SOUND = ROOT / "bench/sound"
_PASSED_THROUGH = ("device", "jobs", "seed", "timeout", "policy", "server", "python")

Json = dict[str, Any]


class InputError(Exception):
    status = 2


class ServiceError(Exception):
    status = 3


class Pair(NamedTuple):
    id: str
    reference: str
    candidate: str


def run(main: Callable[[], int]) -> NoReturn:
    """Exits with the statuses that `assay` has."""
    try:
        sys.exit(main())
    except (InputError, ServiceError) as error:
        message, status = str(error), error.status
    except OSError as error:
        message, status = f"{error.filename}: {error.strerror}", InputError.status
    except KeyboardInterrupt:
        message, status = "interrupted", 130
    print(f"{Path(sys.argv[0]).name}: {message}", file=sys.stderr)
    sys.exit(status)


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive whole number")
    return int(text)


def writable(text: str) -> Path:
    """Refuses at the start a path that would otherwise fail after the audit."""
    path = Path(text)
    if path.is_dir() or not path.parent.is_dir():
        raise argparse.ArgumentTypeError(f"{text} is not a file in a folder that exists")
    return path


def new_parser(
    description: str | None, sampled: str, timeout: int | None = None
) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    add = parser.add_argument
    add("paths", nargs="*", type=Path, default=[SOUND], metavar="PATH", help="default: bench/sound")
    add("--sample", type=positive, metavar="N", help=f"take N {sampled} at random")
    add_audit_options(parser, timeout)
    return parser


def add_audit_options(parser: argparse.ArgumentParser, timeout: int | None = None) -> None:
    add = parser.add_argument
    add("--seed", type=int, default=1, help="of the sample and the audit (default: 1)")
    add("--json", type=writable, metavar="FILE", help="write the result as JSON too")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--write-batch", type=writable, metavar="FILE", help="only write the batch to audit")
    add("--results", type=Path, metavar="FILE", help="analyse these verdicts; audit nothing")
    add("--save-results", type=writable, metavar="FILE", help="keep the verdicts for --results")
    add = parser.add_argument_group("for `assay audit`").add_argument
    add("--assay", type=Path, metavar="FILE", help="default: build/bin/assay, or the bundle's")
    add("--device", choices=["auto", "cpu", "cuda"])
    add("--jobs", type=positive, metavar="N")
    add("--timeout", type=positive, default=timeout, metavar="SECONDS")
    add("--policy")
    add("--server", metavar="ADDR")
    add("--python", metavar="FILE")


def read_pairs(paths: Iterable[Path]) -> list[Pair]:
    """Reads a batch as `assay audit` does, with the same ids."""
    pairs: dict[str, Pair] = {}
    for path in paths:
        found = list(_pairs_in_folder(path) if path.is_dir() else _pairs_in_file(path))
        if not found:
            raise InputError(f"{path}: it holds no pairs")
        for pair in found:
            if pairs.setdefault(pair.id, pair) is not pair:
                raise InputError(f"{path}: the id {pair.id!r} was already used")
    return list(pairs.values())


def sample(pairs: list[Pair], count: int | None, seed: int) -> list[Pair]:
    if count is None or count >= len(pairs):
        return pairs
    return [pairs[i] for i in sorted(random.Random(seed).sample(range(len(pairs)), count))]


def code_of(pair: Pair) -> str:
    """The code that the runner would run, since a candidate may be a model's whole reply."""
    return _code_extractor()(pair.candidate, ["ModelNew"])


def write_lines(path: Path, records: Iterable[Json]) -> None:
    path.write_text("".join(json.dumps(record) + "\n" for record in records))


def write_batch(path: Path, pairs: Sequence[Pair]) -> int:
    write_lines(path, (pair._asdict() for pair in pairs))
    print(f"Wrote {len(pairs)} pairs to {path}")
    return 0


def write_json(path: Path | None, result: Json) -> None:
    if path:
        path.write_text(json.dumps(result, indent=2) + "\n")


def read_results(path: Path, pairs: Sequence[Pair], fields: Sequence[str]) -> dict[str, Json]:
    """The record of each pair. One that is missing would bias the result, so it is an error."""
    records = {}
    for place, record in _records(path):
        for field in ("id", *fields):
            if field not in record:
                raise InputError(f'{place}: the field "{field}" is missing')
        records[str(record["id"])] = record
    if missing := [pair.id for pair in pairs if pair.id not in records]:
        raise InputError(
            f"{path}: no result for {len(missing)} of {len(pairs)} pairs, such as {missing[0]!r}; "
            "give the paths and options that it was made with"
        )
    return {pair.id: records[pair.id] for pair in pairs}


class Auditor:
    """Gives verdicts by id, from `assay audit` or from --results."""

    _FIELDS = ("outcome", "device", "loose_test", "reason", "checks", "halt")

    def __init__(self, options: argparse.Namespace, *flags: str) -> None:
        self._options, self._flags = options, flags
        self._verdicts: dict[str, Json] = {}

    def __call__(self, pairs: Sequence[Pair]) -> dict[str, Json]:
        if self._options.results:
            return read_results(self._options.results, pairs, self._FIELDS)
        with tempfile.TemporaryDirectory() as folder:
            batch, results = Path(folder, "batch.jsonl"), Path(folder, "results.jsonl")
            write_lines(batch, (pair._asdict() for pair in pairs))
            command = [assay_command(self._options.assay), "audit", str(batch)]
            command += ["--json", str(results), *self._flags]
            for name in _PASSED_THROUGH:
                if (value := getattr(self._options, name, None)) is not None:
                    command += [f"--{name}", str(value)]
            status = subprocess.run(command, stdout=subprocess.DEVNULL).returncode
            if status == InputError.status:
                raise InputError("assay refused the batch or an option")
            # Status 3 may mean only that some outcome is `error`, which the commands report.
            try:
                verdicts = read_results(results, pairs, self._FIELDS)
            except (InputError, OSError):
                raise ServiceError(f"assay ended with status {status} before it finished") from None
        self._verdicts |= verdicts
        if self._options.save_results:
            write_lines(self._options.save_results, self._verdicts.values())
        return verdicts


def assay_command(given: Path | None) -> str:
    places = [given] if given else [ROOT / "build/bin/assay", ROOT / "bin/assay"]
    for place in places:
        if place.is_file():
            return str(place.absolute())
    raise InputError(f"there is no {places[0]}; run `make`, or name the command with --assay")


def keep_passing(pairs: Sequence[Pair], verdicts: dict[str, Json]) -> tuple[set[str], list[Json]]:
    """The ids of the kernels that pass as they are, and why each of the others does not."""
    passing = {pair.id for pair in pairs if verdicts[pair.id]["outcome"] == "pass"}
    left_out = [
        {field: verdicts[pair.id][field] for field in ("id", "outcome", "reason")}
        for pair in pairs
        if pair.id not in passing
    ]
    for kernel in left_out:
        print("Left out {id}, whose outcome is {outcome}: {reason}".format(**kernel))
    if not passing:
        raise InputError("no kernel passes as it is, so there is nothing to measure")
    return passing, left_out


def devices(verdicts: dict[str, Json]) -> str:
    return ", ".join(sorted({verdict["device"] for verdict in verdicts.values()} - {""}))


def share(count: int, total: int) -> Json:
    """A proportion with Wilson's 95% interval."""
    if total == 0:
        return {"count": 0, "total": 0, "share": None, "interval": None}
    z = 1.959963984540054
    centre = (count + z * z / 2) / (total + z * z)
    reach = z * math.sqrt(count * (total - count) / total + z * z / 4) / (total + z * z)
    interval = [centre - reach if count else 0.0, centre + reach if count < total else 1.0]
    return {"count": count, "total": total, "share": count / total, "interval": interval}


def show_share(proportion: Json) -> str:
    if proportion["share"] is None:
        return "0/0"
    return "{count}/{total} = {share:.1%} ({interval[0]:.1%} to {interval[1]:.1%})".format(
        **proportion
    )


def print_table(rows: Sequence[Sequence[object]]) -> None:
    widths = [max(len(str(cell)) for cell in column) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = (str(cell).ljust(width) for cell, width in zip(row, widths, strict=True))
        print(("  " + "  ".join(cells)).rstrip())


def _read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text") from None


def _records(path: Path) -> Iterator[tuple[str, Json]]:
    for number, line in enumerate(_read_text(path).split("\n"), 1):
        if not line.strip():
            continue
        try:
            record = json.loads(line)
        except ValueError as error:
            raise InputError(f"{path}:{number}: not valid JSON ({error})") from None
        if not isinstance(record, dict):
            raise InputError(f"{path}:{number}: each line must be one JSON object")
        yield f"{path}:{number}", record


def _pairs_in_file(path: Path) -> Iterator[Pair]:
    for place, record in _records(path):
        if type(record.get("id")) is int:
            record["id"] = str(record["id"])
        for field in Pair._fields:
            if not isinstance(record.get(field), str):
                raise InputError(f'{place}: the field "{field}" is missing or not a string')
        yield Pair(*(record[field] for field in Pair._fields))


def _pairs_in_folder(root: Path) -> Iterator[Pair]:
    for file in sorted(root.rglob("*.py")):
        reference = file.with_name("reference.py")
        if file != reference and not file.name.startswith((".", "_")) and reference.exists():
            name = file.relative_to(root).with_suffix("")
            id_ = name if len(name.parts) > 1 else root.resolve().name / name
            yield Pair(str(id_), _read_text(reference), _read_text(file))


@functools.cache
def _code_extractor() -> Callable[[str, list[str]], str]:
    runner = ROOT / "services/gpu_worker/runner"
    folder = runner if runner.is_dir() else ROOT / "lib/assay"
    reply = runpy.run_path(str(folder / "assay_runner/reply.py"))
    extract: Callable[[str, list[str]], str] = reply["extract_code"]
    return extract
