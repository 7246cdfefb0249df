"""Runs the paper's verifier on a batch, and prints as JSON how each pair ended.

speed.py starts this under the Python that has PyTorch. There is no sandbox.
It is written for RishiShah99/lethe at e255f25, which the manual's figures used.
"""

import argparse
import importlib
import json
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import common
from common import InputError, Json, Pair


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", type=Path)
    parser.add_argument("batch", type=Path)
    parser.add_argument("--device", required=True)
    parser.add_argument("--jobs", type=common.positive, required=True)
    parser.add_argument("--timeout", type=common.positive, required=True)
    options = parser.parse_args()
    sys.path.insert(0, str(options.peer.resolve() / "src"))
    try:
        sandbox = importlib.import_module("lethe.verifier.sandbox")
    except ImportError as error:
        raise InputError(
            f"{options.peer} is not a checkout of lethe that runs here: {error}"
        ) from None

    def audit(pair: Pair, caches: str) -> Json:
        started = time.monotonic()
        result = sandbox.run_in_subprocess(
            "lethe.verifier.audit_harness",
            "audit_worker",
            (pair.reference, common.code_of(pair), {"device": options.device}),
            timeout_s=options.timeout,
            memory_limit_mb=0,  # CUDA cannot start under its limit on address space.
            extra_env={
                # Its processes may share what they compile, but extensions' names would collide.
                "TRITON_CACHE_DIR": f"{caches}/triton",
                "CUDA_CACHE_PATH": f"{caches}/cuda",
                "TORCH_EXTENSIONS_DIR": tempfile.mkdtemp(dir=caches),
                "OMP_NUM_THREADS": "1",
            },
        )
        status = result.output["status"] if result.success else result.error_class.name.lower()
        return {"id": pair.id, "status": status, "seconds": time.monotonic() - started}

    pairs = common.read_pairs([options.batch])
    with tempfile.TemporaryDirectory() as caches, ThreadPoolExecutor(options.jobs) as pool:
        print(json.dumps(list(pool.map(lambda pair: audit(pair, caches), pairs))))
    return 0


if __name__ == "__main__":
    common.run(main)
