"""Loads, compiles and tunes flash-linear-attention (fla) and FlashQLA."""

import concurrent.futures
import contextlib
import functools
import gc
import importlib
import multiprocessing
import os
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

import torch

from common import InputError

# For each of fla's configurations. Triton's own 100 would add minutes.
_TUNING_MILLISECONDS = 3
# On the card, for a process that compiles: some of fla's configurations spill gigabytes.
_BYTES_EACH = 7 * 2**30
_FLA_MODULES = {"linear": "linear_attn", "ssd": "simple_gla", "gdn": "gated_delta_rule"}

CORES = len(os.sched_getaffinity(0))
# It runs both passes of a peer once, in another process.
WarmUp = Callable[[], object]


def imported(name: str, package: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise InputError(f"{error}: install {package}, or see --help") from None


def flash_qla() -> ModuleType:
    return imported("flash_qla", "flash-qla")


def fla_for(member: str, time_refused: bool) -> ModuleType:
    # fla would otherwise hand its calls to FlashQLA or to us, and keep its tuning on disk.
    os.environ.update(FLA_FLASH_QLA="0", FLA_ASSAY_GDN="0", FLA_CACHE_RESULTS="0")
    module = imported(f"fla.ops.{_FLA_MODULES.get(member, member)}", "fla-core")
    facts = vars(importlib.import_module("fla.ops.common.chunk_o"))
    if time_refused:
        facts["TRITON_ABOVE_3_7_1"] = True
    refuses = facts.get("IS_NVIDIA_HOPPER") and facts.get("TRITON_ABOVE_3_4_0")
    if member in ("ssd", "gdn") and refuses and not facts.get("TRITON_ABOVE_3_7_1", True):
        raise InputError(f"with this Triton fla refuses {member}'s backward; see --time-refused")
    return module


def processes(count: int) -> concurrent.futures.ProcessPoolExecutor:
    """Unlike a Pool, this does not wait for ever when one of them dies."""
    context = multiprocessing.get_context("spawn")
    return concurrent.futures.ProcessPoolExecutor(count, context, max_tasks_per_child=1)


def _autotuner() -> Any:
    return importlib.import_module("triton.runtime.autotuner").Autotuner


def _launch_once(launch: Callable[[], None], **_options: object) -> list[float]:
    launch()
    return [0, 0, 0]


def leave_fla_untuned() -> None:
    """Each kernel takes its first configuration, which saves compiling the rest."""
    prune = _autotuner().prune_configs
    _autotuner().prune_configs = lambda tuner, arguments: prune(tuner, arguments)[:1]
    _autotuner().do_bench = staticmethod(_launch_once)


def tune_fla_afresh() -> None:
    """Its choices ignore B and T, so it would keep those that it made at an earlier shape."""
    kind = _autotuner()
    timer = importlib.import_module("triton.testing").do_bench
    kind.do_bench = staticmethod(functools.partial(timer, warmup=1, rep=_TUNING_MILLISECONDS))
    for tuner in gc.get_objects():
        if issubclass(type(tuner), kind):
            tuner.cache.clear()


def _compile_share_of_fla(share: int, shares: int, warm_ups: Sequence[WarmUp]) -> None:
    """It times nothing, since the card is crowded meanwhile."""
    _autotuner().prune_configs = lambda tuner, _: tuner.configs[share::shares] or tuner.configs[:1]
    _autotuner().do_bench = staticmethod(_launch_once)
    first = share * len(warm_ups) // shares
    for warm_up in *warm_ups[first:], *warm_ups[:first]:
        # A share may hold only configurations that fla would have ruled out.
        with contextlib.suppress(Exception):
            warm_up()


def fill_caches(of_fla: Sequence[WarmUp], of_flash_qla: Sequence[WarmUp]) -> None:
    """Triton's and TileLang's, side by side, since one process would take an hour."""
    room = torch.cuda.mem_get_info()[0] - _BYTES_EACH * len(of_flash_qla)
    shares = max(min(CORES, room // _BYTES_EACH), 1) if of_fla else 0
    with processes(shares + len(of_flash_qla)) as pool:
        work = [pool.submit(warm_up) for warm_up in of_flash_qla]
        work += [pool.submit(_compile_share_of_fla, i, shares, of_fla) for i in range(shares)]
        for one in work:
            one.result()
