"""Times the GDN kernels beside flash-linear-attention (fla), by device time."""

import argparse
import collections
import concurrent.futures
import contextlib
import dataclasses
import functools
import gc
import importlib
import itertools
import math
import multiprocessing
import os
import re
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

import torch

import common
from common import InputError, Json

sys.path.insert(0, str(common.ROOT / "build/lib/assay"))
sys.path.insert(1, str(common.ROOT / "lib/assay"))  # In a bundle.

import assay_gdn
from assay_gdn_check import cases, oracle

Shape = tuple[int, int, int]

SHAPES = ((4, 4096, 16), (1, 32768, 16), (2, 2048, 8))
# At the first two shapes.
LEAST_BACKWARD_GAIN = {"gdn": 1.5, "kda": 2.5, "gdn2": 2.5}
MOST_MEMORY = 1.25
# For each of fla's configurations. Triton's own 100 would add minutes.
TUNING_MILLISECONDS = 3
# Stands for fla under --alone. No comparison with it is a miss, so only our error is judged.
UNMEASURED = dict.fromkeys(("forward", "backward", "peak_bytes", "error"), math.nan)
_FLA_MODULES = {"linear": "linear_attn", "ssd": "simple_gla", "gdn": "gated_delta_rule"}


def fla_for(member: str, time_refused: bool) -> ModuleType:
    try:
        module = importlib.import_module(f"fla.ops.{_FLA_MODULES.get(member, member)}")
    except ImportError as error:
        raise InputError(f"{error}: install fla-core, or give --alone") from None
    facts = vars(importlib.import_module("fla.ops.common.chunk_o"))
    if time_refused:
        facts["TRITON_ABOVE_3_7_1"] = True
    refuses = facts.get("IS_NVIDIA_HOPPER") and facts.get("TRITON_ABOVE_3_4_0")
    if member in ("ssd", "gdn") and refuses and not facts.get("TRITON_ABOVE_3_7_1", True):
        raise InputError(f"with this Triton fla refuses {member}'s backward; see --time-refused")
    return module


def draw(member: str, shape: Shape, normalize: bool) -> cases.Case:
    batch, tokens, heads = shape
    sizes: dict[str, Any] = {"batch": batch, "tokens": tokens, "heads": heads}
    return cases.draw(member, states=False, normalize=normalize, device="cuda", **sizes)


def device_time(run: Callable[[], object], repeats: int) -> dict[str, float]:
    """The mean milliseconds of each kernel, with nothing for the gaps between them."""
    torch.cuda.synchronize()
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        for _ in range(repeats):
            run()
        torch.cuda.synchronize()
    times: dict[str, float] = collections.defaultdict(float)
    for event in profile.events() or ():
        if event.device_type == torch.profiler.DeviceType.CUDA:
            ours = re.search(r"Enter<assay::gdn::(?:Scan<assay::gdn::)?(\w+)", event.name)
            times[ours[1] if ours else event.name[:60]] += event.device_time / 1e3 / repeats
    if not times:
        raise common.ServiceError("the profiler saw no kernel")
    return times


def measure(case: cases.Case, package: ModuleType, repeats: int) -> Json:
    leaves = {name: x.detach().requires_grad_() for name, x in case.inputs.items()}
    case = dataclasses.replace(case, inputs=leaves)

    def backward(o: torch.Tensor, again: bool = False) -> None:
        torch.autograd.grad(o, list(leaves.values()), case.d_o, retain_graph=again)

    for _ in range(3):
        backward(case.call(package)[0])
    torch.cuda.reset_peak_memory_stats()
    backward(case.call(package)[0])
    peak = torch.cuda.max_memory_allocated()
    o = case.call(package)[0]
    kernels = {
        "forward": device_time(lambda: case.call(package), repeats),
        "backward": device_time(lambda: backward(o, again=True), repeats),
    }
    totals = {name: sum(times.values()) for name, times in kernels.items()}
    return totals | {"peak_bytes": peak, "kernels": kernels}


def misses(member: str, shape: Shape, ours: Json, fla: Json) -> list[str]:
    found = []
    least = LEAST_BACKWARD_GAIN.get(member, 0) if shape in SHAPES[:2] else 0
    if fla["backward"] < least * ours["backward"]:
        found.append(f"the backward is under {least}x")
    if ours["forward"] + ours["backward"] >= fla["forward"] + fla["backward"]:
        found.append("both passes together are no faster")
    if ours["peak_bytes"] > MOST_MEMORY * fla["peak_bytes"]:
        found.append(f"memory is over {MOST_MEMORY}x")
    limit = oracle.LIMITS[torch.bfloat16]
    # A larger error of fla's is a miscompilation, and no standard.
    if ours["error"] > (max(limit, fla["error"]) if fla["error"] < 2 * limit else limit):
        found.append("the error is over its limit")
    return found


@functools.cache
def short_case(member: str, normalize: bool) -> tuple[cases.Case, dict[str, torch.Tensor]]:
    """With its truth. Both are on the host, where they add to no peak."""
    case = draw(member, (1, 512, SHAPES[0][2]), normalize)
    return case.to("cpu"), {name: x.cpu() for name, x in oracle.truth(case).items()}


def worst_error(member: str, package: ModuleType, normalize: bool) -> float:
    case, truth = short_case(member, normalize)
    results = case.to("cuda").results(lambda case: case.call(package))
    return max(oracle.errors({name: x.cpu() for name, x in results.items()}, truth).values())


def autotuner_class() -> Any:
    return importlib.import_module("triton.runtime.autotuner").Autotuner


def compile_share_of_fla(
    share: int, shares: int, runs: list[tuple[str, Shape]], options: argparse.Namespace
) -> None:
    """Fills Triton's cache of kernels. It times nothing, since the card is crowded meanwhile."""

    def own_configurations(tuner: Any, _arguments: object) -> list[Any]:
        configurations: list[Any] = tuner.configs[share::shares] or tuner.configs[:1]
        return configurations

    def launch_once(launch: Callable[[], None], **_options: object) -> list[float]:
        launch()
        return [0, 0, 0]

    kind = autotuner_class()
    kind.prune_configs, kind.do_bench = own_configurations, staticmethod(launch_once)
    for member, (batch, _, heads) in runs[share % len(runs) :] + runs[: share % len(runs)]:
        run = functools.partial(cases.Case.call, package=fla_for(member, options.time_refused))
        # A share may hold only configurations that fla would have ruled out.
        with contextlib.suppress(Exception):
            draw(member, (batch, 256, heads), options.normalize).results(run)


def tune_fla_afresh() -> None:
    """Its choices ignore B and T, so it would keep those that it made at an earlier shape."""
    kind = autotuner_class()
    timer = importlib.import_module("triton.testing").do_bench
    kind.do_bench = staticmethod(functools.partial(timer, warmup=1, rep=TUNING_MILLISECONDS))
    for tuner in gc.get_objects():
        if issubclass(type(tuner), kind):
            tuner.cache.clear()


def row_of(result: Json) -> list[str]:
    ours, fla = result["ours"], result.get("fla", UNMEASURED)
    times = [f"{ours[name]:.3f} / {fla[name]:.3f}" for name in ("forward", "backward")]
    return [
        f"{result['member']} {result['shape']}",
        *times,
        f"{fla['backward'] / ours['backward']:.2f}x",
        f"{ours['peak_bytes'] / 2**20:.0f} / {fla['peak_bytes'] / 2**20:.0f}",
        f"{ours['error']:.1e} / {fla['error']:.1e}",
        "; ".join(result["misses"]),
    ]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--members", nargs="+", choices=cases.MEMBERS, default=list(cases.MEMBERS))
    add("--shape", nargs=3, type=common.positive, action="append", metavar=("B", "T", "H"))
    add("--normalize", action="store_true", help="have the delta members normalise q and k")
    add("--repeats", type=common.positive, default=20, metavar="N")
    add("--alone", action="store_true", help="leave fla out, and judge only our error")
    add("--time-refused", action="store_true", help="time what fla refuses as possibly wrong")
    add("--cached", action="store_true", help="Triton's cache has fla's kernels from a past run")
    add("--json", type=common.writable, metavar="FILE", help="write each kernel's time too")
    return parser.parse_args()


def main() -> int:
    options = parse_options()
    if not torch.cuda.is_available():
        raise InputError("there is no CUDA device")
    runs = list(itertools.product(options.members, map(tuple, options.shape or SHAPES)))
    if not options.alone:
        os.environ["FLA_CACHE_RESULTS"] = "0"
        for member in options.members:
            fla_for(member, options.time_refused)
    if not (options.alone or options.cached):
        # One process would take many minutes.
        cores = len(os.sched_getaffinity(0))
        work = functools.partial(compile_share_of_fla, shares=cores, runs=runs, options=options)
        # Unlike a Pool, this does not wait for ever when one of its processes dies.
        context = multiprocessing.get_context("spawn")
        with concurrent.futures.ProcessPoolExecutor(cores, context) as pool:
            list(pool.map(work, range(cores)))

    results = []
    for member, shape in runs:
        sides = {"ours": assay_gdn}
        if not options.alone:
            sides["fla"] = fla_for(member, options.time_refused)
            tune_fla_afresh()
        result: Json = {"member": member, "shape": shape, "misses": []}
        for name, package in sides.items():
            result[name] = measure(draw(member, shape, options.normalize), package, options.repeats)
            result[name]["error"] = worst_error(member, package, options.normalize)
        result["misses"] = misses(member, shape, result["ours"], result.get("fla", UNMEASURED))
        results.append(result)
        common.write_json(options.json, {"card": torch.cuda.get_device_name(), "runs": results})
    print(f"{torch.cuda.get_device_name()}, bf16, K = V = 128; ours / fla's")
    header = ["", "Forward, ms", "Backward, ms", "Gain", "Peak, MiB", "Worst error", "Misses"]
    common.print_table([header, *map(row_of, results)])
    return int(any(result["misses"] for result in results))


if __name__ == "__main__":
    common.run(main)
