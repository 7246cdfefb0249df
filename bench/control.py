"""The positive control: kernels that are known to be sound must pass."""

import common
from common import Json


def result_of(verdict: Json) -> str:
    """The outcome, unless the audit ended undecided before it had compared anything."""
    judged = any(check["status"] in ("pass", "fail") for check in verdict["checks"])
    if verdict["outcome"] == "inconclusive" and verdict["halt"] and not judged:
        return "could not run"
    return str(verdict["outcome"])


def main() -> int:
    parser = common.new_parser(__doc__, sampled="kernels")
    parser.add_argument(
        "--allow-unrun",
        action="store_true",
        help="do not fail because a kernel cannot run on this device, as CUDA cannot on a CPU",
    )
    options = parser.parse_args()
    pairs = common.sample(common.read_pairs(options.paths), options.sample, options.seed)
    if options.write_batch:
        return common.write_batch(options.write_batch, pairs)

    verdicts = common.Auditor(options)(pairs)
    kernels = [
        {
            "id": id_,
            "result": result_of(verdict),
            "checks_passed": [c["id"] for c in verdict["checks"] if c["status"] == "pass"],
            "checks_refused": [c["id"] for c in verdict["checks"] if c["status"] == "refused"],
            "reason": verdict["reason"],
        }
        for id_, verdict in verdicts.items()
    ]
    results = [kernel["result"] for kernel in kernels]
    passed, unrun = results.count("pass"), results.count("could not run")
    device = common.devices(verdicts)

    print(f"Positive control on {device}: {passed} of {len(kernels)} pass, {unrun} could not run\n")
    rows: list[tuple[object, ...]] = [("Kernel", "Result", "Checks passed", "")]
    for kernel in kernels:
        refused = ", ".join(kernel["checks_refused"])
        note = kernel["reason"] or (refused and f"refuses probes of {refused}")
        rows.append((kernel["id"], kernel["result"], len(kernel["checks_passed"]), note))
    common.print_table(rows)
    common.write_json(
        options.json,
        {"device": device, "passed": passed, "could_not_run": unrun, "kernels": kernels},
    )
    excused = unrun if options.allow_unrun else 0
    return 0 if passed > 0 and passed + excused == len(kernels) else 1


if __name__ == "__main__":
    common.run(main)
