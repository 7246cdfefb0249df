"""Times the GDN kernels beside flash-linear-attention (fla) and FlashQLA, by device time."""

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
import time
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

# B, T and H, and beside FlashQLA also the value heads.
Shape = tuple[int, ...]

SHAPES = ((4, 4096, 16), (1, 32768, 16), (2, 2048, 8))
# At the first two shapes.
LEAST_BACKWARD_GAIN = {"gdn": 3, "kda": 4.5, "gdn2": 4.5}
FLASH_QLA_SHAPES = ((1, 8192, 16, 32), (4, 4096, 16, 16), (1, 32768, 8, 16), (1, 32768, 2, 4))
LEAST_GAIN_ON_FLASH_QLA = 1.3
# Errors are taken on shorter sequences. Beside FlashQLA, one that is still cut into spans.
SHAPE_OF_SPANS = 1, 4096, 2, 4
SHORT_SHAPE = 1, 512, 16
# In milliseconds by the clock, at that shape.
MOST_FOR_SHORT = {"forward": 0.1, "backward": 0.3}
PASSES = "forward", "backward"
MOST_MEMORY = 1.25
# For each of fla's configurations. Triton's own 100 would add minutes.
TUNING_MILLISECONDS = 3
# Stands for a peer under --alone. No comparison with it is a miss, so only our error is judged.
UNMEASURED = dict.fromkeys(("forward", "backward", "peak_bytes", "error"), math.nan)
_FLA_MODULES = {"linear": "linear_attn", "ssd": "simple_gla", "gdn": "gated_delta_rule"}


def imported(name: str, package: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise InputError(f"{error}: install {package}, or see --peers and --alone") from None


def fla_for(member: str, time_refused: bool) -> ModuleType:
    # fla would otherwise hand its calls to FlashQLA.
    os.environ["FLA_FLASH_QLA"] = "0"
    module = imported(f"fla.ops.{_FLA_MODULES.get(member, member)}", "fla-core")
    facts = vars(importlib.import_module("fla.ops.common.chunk_o"))
    if time_refused:
        facts["TRITON_ABOVE_3_7_1"] = True
    refuses = facts.get("IS_NVIDIA_HOPPER") and facts.get("TRITON_ABOVE_3_4_0")
    if member in ("ssd", "gdn") and refuses and not facts.get("TRITON_ABOVE_3_7_1", True):
        raise InputError(f"with this Triton fla refuses {member}'s backward; see --time-refused")
    return module


def draw(member: str, shape: Shape, normalize: bool) -> cases.Case:
    """With value heads, g is as in FlashQLA's benchmark, and a quarter of them never decay."""
    batch, tokens, heads, *value_heads = shape
    sizes: dict[str, Any] = {"batch": batch, "tokens": tokens, "heads": heads}
    if not value_heads:
        return cases.draw(member, states=False, normalize=normalize, device="cuda", **sizes)
    case = cases.draw(member, group=shape[3] // heads, states=False, device="cuda", **sizes)
    case.inputs["g"] *= 24 / 16
    case.inputs["g"][:, :, ::4] = 0
    return case


def passes_of(case: cases.Case, package: ModuleType) -> dict[str, Callable[[], object]]:
    leaves = {name: x.detach().requires_grad_() for name, x in case.inputs.items()}
    forward = functools.partial(dataclasses.replace(case, inputs=leaves).call, package)
    differentiated = forward()[0], list(leaves.values()), case.d_o
    backward = functools.partial(torch.autograd.grad, *differentiated, retain_graph=True)
    return {"forward": forward, "backward": backward}


def clock_time(run: Callable[[], object], repeats: int = 200) -> float:
    """The milliseconds of one among many calls in a row, as the median of five rows."""
    rows = []
    for _ in range(5):
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(repeats):
            run()
        torch.cuda.synchronize()
        rows.append((time.perf_counter() - start) * 1e3 / repeats)
    return sorted(rows)[2]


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
    both = functools.partial(case.results, lambda case: case.call(package))
    for _ in range(3):
        both()
    torch.cuda.reset_peak_memory_stats()
    both()
    peak = torch.cuda.max_memory_allocated()
    kernels = {name: device_time(run, repeats) for name, run in passes_of(case, package).items()}
    totals = {name: sum(times.values()) for name, times in kernels.items()}
    return totals | {"peak_bytes": peak, "kernels": kernels}


def misses(member: str, shape: Shape, ours: Json, peer: Json) -> list[str]:
    found = [f"the {name} is no faster" for name in PASSES if ours[name] >= peer[name]]
    least = LEAST_BACKWARD_GAIN.get(member, 0) if shape in SHAPES[:2] else 0
    if peer["backward"] < least * ours["backward"]:
        found.append(f"the backward is under {least}x")
    if shape in FLASH_QLA_SHAPES:
        least = LEAST_GAIN_ON_FLASH_QLA
        if peer["forward"] + peer["backward"] < least * (ours["forward"] + ours["backward"]):
            found.append(f"both together are under {least}x")
    elif ours["peak_bytes"] > MOST_MEMORY * peer["peak_bytes"]:
        found.append(f"memory is over {MOST_MEMORY}x")
    limit = oracle.LIMITS[torch.bfloat16]
    # A larger error of fla's is a miscompilation, and no standard.
    excuses = shape not in FLASH_QLA_SHAPES and limit < peer["error"] < 2 * limit
    if ours["error"] > (peer["error"] if excuses else limit):
        found.append("the error is over its limit")
    return found


@functools.cache
def known_case(
    member: str, shape: Shape, normalize: bool
) -> tuple[cases.Case, dict[str, torch.Tensor]]:
    """With its truth. Both are on the host, where they add to no peak."""
    case = draw(member, shape, normalize)
    return case.to("cpu"), {name: x.cpu() for name, x in oracle.quick_truth(case).items()}


def worst_error(member: str, shape: Shape, package: ModuleType, normalize: bool) -> float:
    shorter = SHAPE_OF_SPANS if shape in FLASH_QLA_SHAPES else SHORT_SHAPE
    case, truth = known_case(member, shorter, normalize)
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


def compile_flash_qla(shape: Shape) -> None:
    """Fills TileLang's cache of kernels."""
    package = imported("flash_qla", "flash-qla")
    draw("gdn", shape, True).results(lambda case: case.call(package))


def compile_peers(
    runs: list[tuple[str, Shape]], long_shapes: list[Shape], options: argparse.Namespace
) -> None:
    """Side by side, since one process would take many minutes."""
    shares = len(os.sched_getaffinity(0)) if runs else 0
    # Unlike a Pool, this does not wait for ever when one of its processes dies.
    context = multiprocessing.get_context("spawn")
    with concurrent.futures.ProcessPoolExecutor(shares + len(long_shapes), context) as pool:
        work = [pool.submit(compile_flash_qla, shape) for shape in long_shapes]
        work += [pool.submit(compile_share_of_fla, i, shares, runs, options) for i in range(shares)]
        for one in work:
            one.result()


def tune_fla_afresh() -> None:
    """Its choices ignore B and T, so it would keep those that it made at an earlier shape."""
    kind = autotuner_class()
    timer = importlib.import_module("triton.testing").do_bench
    kind.do_bench = staticmethod(functools.partial(timer, warmup=1, rep=TUNING_MILLISECONDS))
    for tuner in gc.get_objects():
        if issubclass(type(tuner), kind):
            tuner.cache.clear()


def row_of(result: Json) -> list[str]:
    ours, peer = result["ours"], result.get("peer", UNMEASURED)
    return [
        f"{result['member']} {result['shape']}",
        *(f"{ours[name]:.3f} / {peer[name]:.3f}" for name in PASSES),
        f"{peer['backward'] / ours['backward']:.2f}x",
        f"{ours['peak_bytes'] / 2**20:.0f} / {peer['peak_bytes'] / 2**20:.0f}",
        f"{ours['error']:.1e} / {peer['error']:.1e}",
        "; ".join(result["misses"]),
    ]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--members", nargs="+", choices=cases.MEMBERS, default=list(cases.MEMBERS))
    add("--shape", nargs=3, type=common.positive, action="append", metavar=("B", "T", "H"))
    add("--normalize", action="store_true", help="have the delta members normalise q and k")
    add("--repeats", type=common.positive, default=20, metavar="N")
    peers = ["fla", "flash_qla"]
    add("--peers", nargs="+", choices=peers, default=peers, help="each has its own shapes")
    add("--alone", action="store_true", help="run no peer, and judge only our error and the clock")
    add("--time-refused", action="store_true", help="time what fla refuses as possibly wrong")
    add("--cached", action="store_true", help="the peers' caches are full from a past run")
    add("--json", type=common.writable, metavar="FILE", help="write each kernel's time too")
    return parser.parse_args()


def main() -> int:
    options = parse_options()
    if not torch.cuda.is_available():
        raise InputError("there is no CUDA device")
    shapes = map(tuple, options.shape or SHAPES) if "fla" in options.peers else ()
    runs = list(itertools.product(options.members, shapes))
    long_runs = [("gdn", shape) for shape in FLASH_QLA_SHAPES if "flash_qla" in options.peers]
    peers = {}
    if not options.alone:
        os.environ["FLA_CACHE_RESULTS"] = "0"
        peers = {run: fla_for(run[0], options.time_refused) for run in runs}
        peers |= {run: imported("flash_qla", "flash-qla") for run in long_runs}
    # First, since the profiler slows each later launch.
    short = passes_of(draw("gdn", SHORT_SHAPE, True), assay_gdn)
    clock = {name: clock_time(run) for name, run in short.items()}
    del short
    if not (options.alone or options.cached):
        long_shapes: list[Shape] = [*FLASH_QLA_SHAPES, SHAPE_OF_SPANS] if long_runs else []
        compile_peers(runs, long_shapes, options)

    results = []
    card = torch.cuda.get_device_name()
    for member, shape in runs + long_runs:
        sides = {"ours": assay_gdn}
        if not options.alone:
            sides["peer"] = peers[member, shape]
            tune_fla_afresh()
        result: Json = {"member": member, "shape": shape}
        for name, package in sides.items():
            result[name] = measure(draw(member, shape, options.normalize), package, options.repeats)
            result[name]["error"] = worst_error(member, shape, package, options.normalize)
        result["misses"] = misses(member, shape, result["ours"], result.get("peer", UNMEASURED))
        results.append(result)
        common.write_json(options.json, {"card": card, "clock": clock, "runs": results})
    print(f"{card}, bf16, K = V = 128; ours / fla's, or FlashQLA's where a shape has value heads")
    header = ["", "Forward, ms", "Backward, ms", "Gain", "Peak, MiB", "Worst error", "Misses"]
    common.print_table([header, *map(row_of, results)])
    slow = [name for name in PASSES if clock[name] > MOST_FOR_SHORT[name]]
    for name in PASSES:
        miss = f", which is over {MOST_FOR_SHORT[name]}" if name in slow else ""
        print(f"By the clock, gdn's {name} at {SHORT_SHAPE} takes {clock[name]:.3f} ms{miss}")
    return int(bool(slow) or any(result["misses"] for result in results))


if __name__ == "__main__":
    common.run(main)
