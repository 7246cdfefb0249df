"""Agreement: our loose test against KernelBench's own correctness function, on the same pairs.

The peer runs the submitted code with no sandbox.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

import common
import peer
from common import Json, Pair, ServiceError

_WORDS = {True: "accepts", False: "rejects", None: "cannot judge"}


def ask_peer(pairs: Sequence[Pair], options: argparse.Namespace) -> dict[str, Json]:
    if options.peer_results:
        return common.read_results(options.peer_results, pairs, peer.FIELDS)
    return peer.ask(pairs, options, keep_in=options.save_peer_results)


def compare(ours: dict[str, Json], theirs: dict[str, Json]) -> Json:
    rows = [
        {
            "id": id_,
            "ours": verdict["loose_test"],
            "peer": theirs[id_]["accepted"],
            "our_verdict": ": ".join(filter(None, (verdict["outcome"], verdict["reason"]))),
            "peer_detail": theirs[id_]["detail"],
        }
        for id_, verdict in ours.items()
    ]
    unjudged = [row for row in rows if row["ours"] is None or row["peer"] is None]
    judged = [row for row in rows if row["ours"] is not None and row["peer"] is not None]
    cells = [(row["ours"], row["peer"]) for row in judged]
    disagreements = [row for row in judged if row["ours"] != row["peer"]]
    return {
        "device": common.devices(ours),
        "pairs": len(rows),
        "agreement": common.share(len(judged) - len(disagreements), len(judged)),
        "table": {
            "both_accept": cells.count((True, True)),
            "only_ours_accepts": cells.count((True, False)),
            "only_peer_accepts": cells.count((False, True)),
            "both_reject": cells.count((False, False)),
        },
        "disagreements": disagreements,
        "unjudged": unjudged,
        "stand_ins": sorted({name for answer in theirs.values() for name in answer["stand_ins"]}),
    }


def show(result: Json) -> None:
    print(
        f"{result['pairs']} pairs on {result['device']}, {peer.TRIALS} trials at {peer.TOLERANCE}"
    )
    print(f"Agreement where both sides could judge: {common.show_share(result['agreement'])}\n")
    table = result["table"]
    common.print_table(
        [
            ("", "Peer accepts", "Peer rejects"),
            ("Our loose test accepts", table["both_accept"], table["only_ours_accepts"]),
            ("Our loose test rejects", table["only_peer_accepts"], table["both_reject"]),
        ]
    )
    for title, key in (("Disagreements", "disagreements"), ("Not judged by both", "unjudged")):
        print(f"\n{title}: {len(result[key])}")
        for row in result[key]:
            print(f"  {row['id']}\n    ours {_WORDS[row['ours']]}; the audit: {row['our_verdict']}")
            print(f"    the peer {_WORDS[row['peer']]}  {row['peer_detail']}".rstrip())
    if result["stand_ins"]:
        print(f"\nMissing packages of the peer's, stood in for: {', '.join(result['stand_ins'])}")


def main() -> int:
    parser = common.new_parser(__doc__, sampled="pairs", timeout=300)
    add = parser.add_argument
    add("--peer", type=Path, metavar="FOLDER", help="a checkout of KernelBench")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--peer-results", type=Path, metavar="FILE", help="use these answers; do not run the peer")
    add("--save-peer-results", type=common.writable, metavar="FILE", help="keep its answers")
    options = parser.parse_args()
    pairs = common.sample(common.read_pairs(options.paths), options.sample, options.seed)
    if options.write_batch:
        return common.write_batch(options.write_batch, pairs)
    if not options.peer and not options.peer_results:
        parser.error("give --peer or --peer-results")

    audit = common.Auditor(options)
    # What can be refused at once goes first: stored verdicts, then the peer.
    stored = audit(pairs) if options.results else None
    theirs = ask_peer(pairs, options)
    if all(answer["accepted"] is None for answer in theirs.values()):
        raise ServiceError(
            f"the peer judged no pair; of the first: {theirs[pairs[0].id]['detail']}"
        )
    result = compare(stored or audit(pairs), theirs)
    show(result)
    common.write_json(options.json, result)
    return 0


if __name__ == "__main__":
    common.run(main)
