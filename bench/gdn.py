"""Holds the GDN kernels to their targets, beside flash-linear-attention (fla) and FlashQLA.

It exits with 1 if it names a missed target.
"""

import argparse
from pathlib import Path

import torch

import common
from common import InputError
from gdn_parts import errors, layer, speed, suites

# Only the import above puts this on the path.
# isort: split
from assay_gdn_check import cases

_PARTS = {
    "speed": speed.judge,
    "layer": layer.judge,
    "errors": errors.judge,
    "fla_tests": suites.flas_tests,
    "our_tests": suites.our_tests,
    "check": suites.check,
}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--parts", nargs="+", choices=[*_PARTS, "all"], default=["speed"], help="default: speed")
    add("--members", nargs="+", choices=cases.MEMBERS, default=list(cases.MEMBERS))
    add("--seeds", type=common.positive, default=20, metavar="N", help="for errors and check")
    add("--fla-tests", type=Path, metavar="FOLDER", help="one that holds fla's tests/")
    add("--alone", action="store_true", help="run no peer for speed and errors")
    add("--time-refused", action="store_true", help="time what fla refuses as possibly wrong")
    add("--cached", action="store_true", help="the peers' caches are full from a past run")
    add = parser.add_argument_group("for speed").add_argument
    add("--shape", nargs=3, type=common.positive, action="append", metavar=("B", "T", "H"))
    add("--normalize", action="store_true", help="have the delta members normalise q and k")
    add("--width", type=common.positive, default=128, metavar="N", help="K and V beside fla")
    add("--repeats", type=common.positive, default=20, metavar="N")
    peers = ["fla", "flash_qla"]
    add("--peers", nargs="+", choices=peers, default=peers, help="each has its own shapes")
    add("--json", type=common.writable, metavar="FILE", help="write each kernel's time too")
    return parser.parse_args()


def main() -> int:
    options = parse_options()
    parts = [name for name in _PARTS if {name, "all"} & set(options.parts)]
    if "fla_tests" in parts and not (options.fla_tests and (options.fla_tests / "tests").is_dir()):
        raise InputError("--fla-tests must name a folder that holds fla's tests/")
    if not torch.cuda.is_available() and parts != ["errors"]:
        raise InputError("there is no CUDA device")
    print(torch.cuda.get_device_name() if torch.cuda.is_available() else "The CPU model")
    misses = 0
    for name in parts:
        print(f"\n{name}", flush=True)
        for miss in _PARTS[name](options):
            print(f"MISSED {miss}")
            misses += 1
    return int(misses > 0)


if __name__ == "__main__":
    common.run(main)
