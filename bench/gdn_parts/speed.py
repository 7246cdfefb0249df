"""Times the kernels beside fla and FlashQLA, by device time, and a short call by the clock."""

import argparse
import collections
import dataclasses
import functools
import itertools
import math
import re
import time
from collections.abc import Callable
from types import ModuleType
from typing import Any, NamedTuple

import torch

import assay_gdn
import common
from assay_gdn_check import cases, oracle
from common import Json
from gdn_parts import peers

# B, T and H, and beside FlashQLA also the value heads.
Shape = tuple[int, ...]

SHAPES = ((4, 4096, 16), (1, 32768, 16), (2, 2048, 8))
# At the first two shapes.
LEAST_BACKWARD_GAIN = {"gdn": 3, "kda": 4.5, "gdn2": 4.5}
FLASH_QLA_SHAPES = ((1, 8192, 16, 32), (4, 4096, 16, 16), (1, 32768, 8, 16), (1, 32768, 2, 4))
LEAST_GAIN_ON_FLASH_QLA = 1.3
# Errors are taken on shorter sequences. Beside FlashQLA, one that is still cut into spans, and
# beside fla one in which a block still takes several chunks.
SHAPE_OF_SPANS = 1, 4096, 2, 4
SHAPE_OF_ROUNDS = 1, 2048, 16
SHORT_SHAPE = 1, 512, 16
# In milliseconds by the clock, at that shape.
MOST_FOR_SHORT = {"forward": 0.1, "backward": 0.3}
PASSES = "forward", "backward"
MOST_MEMORY = 1.25
# Stands for a peer under --alone. No comparison with it is a miss, so only our error is judged.
UNMEASURED = dict.fromkeys(("forward", "backward", "peak_bytes", "error"), math.nan)


class Form(NamedTuple):
    """Of the inputs beside fla."""

    normalize: bool
    width: int = 128


def _form(options: argparse.Namespace) -> Form:
    return Form(options.normalize, options.width)


def draw(member: str, shape: Shape, form: Form) -> cases.Case:
    """With value heads, g is as in FlashQLA's benchmark, and a quarter of them never decay."""
    batch, tokens, heads, *value_heads = shape
    sizes: dict[str, Any] = {"batch": batch, "tokens": tokens, "heads": heads}
    if not value_heads:
        own: dict[str, Any] = {
            "normalize": form.normalize,
            "keys": form.width,
            "values": form.width,
        }
        return cases.draw(member, states=False, device="cuda", **sizes, **own)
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
def known_case(member: str, shape: Shape, form: Form) -> tuple[cases.Case, dict[str, torch.Tensor]]:
    """With its truth. Both are on the host, where they add to no peak."""
    case = draw(member, shape, form)
    return case.to("cpu"), {name: x.cpu() for name, x in oracle.quick_truth(case).items()}


def worst_error(member: str, shape: Shape, package: ModuleType, form: Form) -> float:
    shorter = SHAPE_OF_SPANS if shape in FLASH_QLA_SHAPES else SHAPE_OF_ROUNDS
    case, truth = known_case(member, shorter, form)
    results = case.to("cuda").results(lambda case: case.call(package))
    return max(oracle.errors({name: x.cpu() for name, x in results.items()}, truth).values())


def row_of(result: Json) -> list[str]:
    ours, peer = result["ours"], result.get("peer", UNMEASURED)
    return [
        f"{result['member']} {result['shape']}",
        *(f"{ours[name]:.3f} / {peer[name]:.3f}" for name in PASSES),
        f"{peer['backward'] / ours['backward']:.2f}x",
        f"{ours['peak_bytes'] / 2**20:.0f} / {peer['peak_bytes'] / 2**20:.0f}",
        f"{ours['error']:.1e} / {peer['error']:.1e}",
    ]


def _runs(options: argparse.Namespace) -> list[tuple[str, Shape]]:
    shapes = map(tuple, options.shape or SHAPES) if "fla" in options.peers else ()
    long_runs = [("gdn", shape) for shape in FLASH_QLA_SHAPES if "flash_qla" in options.peers]
    return [*itertools.product(options.members, shapes), *long_runs]


def _peer(member: str, shape: Shape, time_refused: bool) -> ModuleType:
    return peers.flash_qla() if len(shape) == 4 else peers.fla_for(member, time_refused)


def warm_up(member: str, shape: Shape, form: Form, time_refused: bool) -> None:
    package = _peer(member, shape, time_refused)
    draw(member, shape, form).results(lambda case: case.call(package))


def compile_peers(options: argparse.Namespace) -> None:
    runs = _runs(options)
    if "flash_qla" in options.peers:
        runs.append(("gdn", SHAPE_OF_SPANS))
    of_fla: list[peers.WarmUp] = []
    of_flash_qla: list[peers.WarmUp] = []
    for member, shape in runs:
        _peer(member, shape, options.time_refused)
        own = functools.partial(warm_up, member, form=_form(options))
        own = functools.partial(own, time_refused=options.time_refused)
        if len(shape) == 4:
            of_flash_qla.append(functools.partial(own, shape))
        else:
            of_fla.append(functools.partial(own, (shape[0], 256, shape[2])))
    peers.fill_caches(of_fla, of_flash_qla)


def judge(options: argparse.Namespace) -> list[str]:
    # First, since the profiler slows each later launch.
    short = passes_of(draw("gdn", SHORT_SHAPE, Form(normalize=True)), assay_gdn)
    clock = {name: clock_time(run) for name, run in short.items()}
    del short
    if not (options.alone or options.cached):
        compile_peers(options)

    results = []
    card = torch.cuda.get_device_name()
    for member, shape in _runs(options):
        sides = {"ours": assay_gdn}
        if not options.alone:
            sides["peer"] = _peer(member, shape, options.time_refused)
            peers.tune_fla_afresh()
        result: Json = {"member": member, "shape": shape}
        for name, package in sides.items():
            result[name] = measure(draw(member, shape, _form(options)), package, options.repeats)
            result[name]["error"] = worst_error(member, shape, package, _form(options))
        result["misses"] = misses(member, shape, result["ours"], result.get("peer", UNMEASURED))
        results.append(result)
        common.write_json(options.json, {"card": card, "clock": clock, "runs": results})
    print(f"bf16; ours / fla's at K = V = {options.width}, or with value heads FlashQLA's at 128")
    header = ["", "Forward, ms", "Backward, ms", "Gain", "Peak, MiB", "Worst error"]
    common.print_table([header, *map(row_of, results)])
    missed = [f"{r['member']} {r['shape']}: {miss}" for r in results for miss in r["misses"]]
    for name, most in MOST_FOR_SHORT.items():
        print(f"By the clock, gdn's {name} at {SHORT_SHAPE} takes {clock[name]:.3f} ms")
        if clock[name] > most:
            missed.append(f"a short {name} takes over {most} ms")
    return missed
