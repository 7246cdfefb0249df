"""Times a batch that has several candidates a task, with shared judges and with one for each."""

import collections
import random
import time

import common
from common import InputError, Json, Pair


def whole_tasks(pairs: list[Pair], count: int | None, seed: int) -> list[Pair]:
    by_task = collections.defaultdict(list)
    for pair in pairs:
        by_task[pair.reference].append(pair)
    groups = [group for group in by_task.values() if len(group) > 1]
    if not groups:
        raise InputError("no task has more than one candidate")
    if count is not None and count < len(groups):
        groups = random.Random(seed).sample(groups, count)
    return [pair for group in groups for pair in group]


def apart(pairs: list[Pair]) -> list[Pair]:
    """Only references with the very same text share a judge."""
    return [
        pair._replace(reference=f"{pair.reference}\n# {number}\n")
        for number, pair in enumerate(pairs)
    ]


def statuses(verdict: Json) -> list[str]:
    return [verdict["outcome"], *(check["status"] for check in verdict["checks"])]


def main() -> int:
    parser = common.new_parser(__doc__, "tasks")
    options = parser.parse_args()
    if options.write_batch or options.results or options.save_results:
        parser.error("the audits are timed, so they cannot be made elsewhere or kept")
    pairs = whole_tasks(common.read_pairs(options.paths), options.sample, options.seed)
    seconds, verdicts = {}, {}
    # Shared goes first, so that a cold disk counts against it.
    for name, batch in (("shared", pairs), ("apart", apart(pairs))):
        started = time.monotonic()
        verdicts[name] = common.Auditor(options)(batch)
        seconds[name] = time.monotonic() - started
    differing = [
        id_
        for id_, verdict in verdicts["shared"].items()
        if statuses(verdict) != statuses(verdicts["apart"][id_])
    ]
    tasks = len({pair.reference for pair in pairs})
    print(f"{len(pairs)} pairs of {tasks} tasks on {common.devices(verdicts['shared'])}")
    common.print_table(
        [
            ("Judges shared", f"{seconds['shared']:.1f} s"),
            ("A judge for each", f"{seconds['apart']:.1f} s"),
            ("Verdicts that differ", ", ".join(differing) or "none"),
        ]
    )
    common.write_json(
        options.json, {"seconds": seconds, "differing": differing, "verdicts": verdicts}
    )
    return 1 if differing else 0


if __name__ == "__main__":
    common.run(main)
