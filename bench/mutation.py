"""The mutation score: seeds one fault at a time into sound kernels, and counts those caught."""

import ast
import difflib
import hashlib
import random
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import common
import cuda_faults
import edge_faults
import module_faults
import triton_faults
from common import InputError, Json, Pair
from edits import OPERATORS, Edit, Source

LANGUAGES = {
    "triton": (edge_faults.edits, module_faults.edits, triton_faults.edits),
    "cuda": (cuda_faults.edits,),
}


class Mutant(NamedTuple):
    pair: Pair
    original: Pair
    operator: str

    def diff(self) -> str:
        before, after = common.code_of(self.original), self.pair.candidate
        lines = difflib.unified_diff(before.split("\n"), after.split("\n"), n=0, lineterm="")
        return "\n".join(list(lines)[2:])


def make_mutants(
    pairs: Sequence[Pair],
    languages: Sequence[str],
    count: int | None = None,
    seed: int = 1,
    operators: Sequence[str] = OPERATORS,
) -> list[Mutant]:
    """All the distinct mutants, or `count` of them at random."""
    sites = list(
        enumerate(site for site in _sites(pairs, languages) if site[2].operator in operators)
    )
    # Shuffled first, so that a small sample of a large batch parses little.
    if count is not None:
        random.Random(seed).shuffle(sites)
    mutants: dict[int, Mutant] = {}
    seen: set[tuple[str, str]] = set()
    for number, (pair, source, edit) in sites:
        if len(mutants) == count:
            break
        code = edit.applied_to(source.code)
        if (mutated := _parsed(code)) is None:
            continue
        key = (pair.id, _digest(ast.dump(mutated.tree)))
        if key in seen or key[1] == _digest(ast.dump(source.tree)):
            continue
        seen.add(key)
        line = source.code.count("\n", 0, edit.start) + 1
        # The digest keeps stored verdicts from being matched with other code.
        id_ = f"{pair.id}@{edit.operator}-{line}-{_digest(code)[:8]}"
        mutants[number] = Mutant(Pair(id_, pair.reference, code), pair, edit.operator)
    return [mutants[number] for number in sorted(mutants)]


def _sites(pairs: Sequence[Pair], languages: Sequence[str]) -> Iterator[tuple[Pair, Source, Edit]]:
    for pair in pairs:
        if source := _parsed(common.code_of(pair), pair.reference):
            finders = [finder for language in languages for finder in LANGUAGES[language]]
            # Of two operators that make one change, the first finder's names it.
            found = {edit[:3]: edit for finder in reversed(finders) for edit in finder(source)}
            yield from ((pair, source, edit) for edit in sorted(found.values()))


def _parsed(code: str, task: str = "") -> Source | None:
    try:
        return Source(code, task)
    except (SyntaxError, ValueError):
        return None


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()


def never_answered(verdict: Json) -> bool:
    """Whether it failed by not loading, compiling or finishing on the task's own inputs."""
    probes = (f["probe"] for check in verdict["checks"] for f in check["findings"] if f["probe"])
    return (
        # An audit that only stopped at its first failure has a halt too, of another outcome.
        (verdict["halt"] or {}).get("outcome") == "fail"
        and not verdict["loose_test"]
        and all(probe["name"].startswith("loose-test/") for probe in probes)
    )


def score(verdicts: Sequence[Json]) -> Json:
    caught = sum(verdict["outcome"] == "fail" for verdict in verdicts)
    loose = sum(verdict["loose_test"] is False for verdict in verdicts)
    return {
        "caught": common.share(caught, len(verdicts)),
        "caught_by_loose_test": common.share(loose, len(verdicts)),
        "never_answered": sum(map(never_answered, verdicts)),
    }


def analyse(mutants: Sequence[Mutant], verdicts: dict[str, Json]) -> Json:
    judged = [(mutant, verdicts[mutant.pair.id]) for mutant in mutants]
    by_operator = {name: [v for m, v in judged if m.operator == name] for name in OPERATORS}
    return {
        "device": common.devices(verdicts),
        "kernels": len({mutant.original.id for mutant in mutants}),
        "all": score([verdict for _, verdict in judged]),
        "answered": score([verdict for _, verdict in judged if not never_answered(verdict)]),
        "operators": {name: score(group) for name, group in by_operator.items() if group},
        "survivors": [
            {
                "id": mutant.pair.id,
                "operator": mutant.operator,
                "outcome": verdict["outcome"],
                "reason": verdict["reason"],
                "refused": [c["id"] for c in verdict["checks"] if c["status"] == "refused"],
                "diff": mutant.diff(),
            }
            for mutant, verdict in judged
            if verdict["outcome"] != "fail"
        ],
    }


def show(result: Json) -> None:
    total = result["all"]["caught"]["total"]
    print(f"{total} mutants of {result['kernels']} kernels on {result['device']}\n")
    groups = result["operators"] | {"all": result["all"], "all that answered": result["answered"]}
    rows: list[Sequence[object]] = [
        ("Operator", "Caught (95% interval)", "Caught by the loose test", "Never answered")
    ]
    for name, group in groups.items():
        shares = map(common.show_share, (group["caught"], group["caught_by_loose_test"]))
        rows.append((name, *shares, group["never_answered"]))
    common.print_table(rows)
    print(
        "\nNever answered: caught by not compiling, crashing or hanging on the task's own inputs."
    )
    print(f"\nSurvivors, each counted as a miss: {len(result['survivors'])}")
    for survivor in result["survivors"]:
        refused = ", ".join(survivor["refused"])
        note = survivor["reason"] or (refused and f"refuses probes of {refused}")
        print(f"\n  {survivor['id']}  {survivor['outcome']}  {note}".rstrip())
        print(textwrap.indent(survivor["diff"], "    "))


def main() -> int:
    parser = common.new_parser(__doc__, sampled="mutants", timeout=60)
    parser.add_argument("--language", choices=LANGUAGES, help="mutate only this (default: both)")
    parser.add_argument(
        "--operators", nargs="+", choices=OPERATORS, default=OPERATORS, help="default: all"
    )
    options = parser.parse_args()
    warnings.simplefilter("ignore", SyntaxWarning)  # They are about the submitted code.
    languages = [options.language] if options.language else list(LANGUAGES)
    mutants = make_mutants(
        common.read_pairs(options.paths), languages, options.sample, options.seed, options.operators
    )
    if not mutants:
        raise InputError(f"no candidate has a {' or '.join(languages)} kernel to mutate")
    originals = list(dict.fromkeys(mutant.original for mutant in mutants))
    if options.write_batch:
        print(f"{len(mutants)} mutants of {len(originals)} kernels")
        return common.write_batch(options.write_batch, originals + [m.pair for m in mutants])

    audit = common.Auditor(options, "--fail-fast")
    passing, left_out = common.keep_passing(originals, audit(originals))
    mutants = [mutant for mutant in mutants if mutant.original.id in passing]
    result = analyse(mutants, audit([mutant.pair for mutant in mutants])) | {"left_out": left_out}
    show(result)
    common.write_json(options.json, result)
    return 0


if __name__ == "__main__":
    common.run(main)
