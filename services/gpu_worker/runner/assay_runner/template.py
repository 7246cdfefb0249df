"""The warm template: imports PyTorch and Triton once, then forks a sandbox for each request.

It never initialises CUDA, starts a thread or sees a job, since every fork would inherit those.
"""

import ctypes
import gc
import importlib
import json
import os
import re
import signal
import tempfile
import traceback
from pathlib import Path
from typing import Any

import torch
import triton

from assay_gdn_check import back_ends
from assay_runner import _native, languages
from assay_runner.hosts import CandidateHost
from assay_runner.process import child_signals, compute_mode
from assay_runner.process.driver_helper import DriverHelper
from assay_runner.process.host_paths import readable_paths
from assay_runner.task_host import TaskHost

REQUESTS_DESCRIPTOR = 3
# By compute capability. The cards of 12 are Blackwell too, but have no tcgen05.
_ARCHITECTURES = {9: "hopper", 10: "blackwell"}
# Slurm, systemd and `pkill` send these to every process. They must not look like a job's crash.
_SIGNALS_FOR_THE_WORKER = ("SIGTERM", "SIGINT", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2")


def main(helper: DriverHelper, libraries: list[str]) -> None:
    for name in _SIGNALS_FOR_THE_WORKER:
        signal.signal(signal.Signals[name], signal.SIG_IGN)
    _warm_up(helper)
    readable = readable_paths(libraries)
    inmate = _native.serve_forks(REQUESTS_DESCRIPTOR, readable)
    if inmate is None:
        return
    try:
        _work(inmate, readable)
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)  # Finalisers of the job's code could hang, and nothing here needs them.


def _warm_up(helper: DriverHelper) -> None:
    torch.backends.cuda.matmul.allow_tf32 = False
    torch.backends.cudnn.allow_tf32 = False
    # So that ORD-02 sees the candidate's own kernels vary, not cuDNN's.
    torch.backends.cudnn.deterministic = True
    for language in languages.known():
        language.install()
    child_signals.install()
    importlib.import_module("numpy.random")  # Every job would, on its first call.
    helper.load()
    gc.freeze()  # Keeps the collector from touching, and so copying, the template's pages.
    gc.enable()


def _work(inmate: _native.Inmate, readable: list[str]) -> None:
    orders = json.loads(inmate.orders())
    scratch = os.getcwd()
    os.environ.update(
        HOME=scratch,
        TMPDIR=scratch,
        TRITON_CACHE_DIR=f"{scratch}/triton",
        TORCH_EXTENSIONS_DIR=f"{scratch}/extensions",
        CUDA_VISIBLE_DEVICES=orders["cards"],
    )
    if orders["mode"] == "one_stream":
        os.environ["CUDA_DEVICE_MAX_CONNECTIONS"] = "1"  # See CandidateMode in judge_protocol.h.
    tempfile.tempdir = scratch
    torch.set_num_threads(orders["threads"])
    on_gpu = bool(orders["cards"])

    def is_idle() -> bool:
        return orders["spare"] and not inmate.has_message()

    if orders["role"] == "judge":
        inmate.judge(TaskHost(on_gpu, is_idle, orders["keeps_time"]))
    elif orders["role"] == "candidate":
        host = CandidateHost(on_gpu, is_idle, orders["mode"])
        inmate.serve(host, not orders["mode"].startswith("timed"))
    else:
        inmate.send(json.dumps(_survey(on_gpu) | {"readable": readable}))


def _self_test(device: str) -> str:
    """What is wrong with the device, or nothing."""
    try:
        # Small whole numbers multiply and add exactly, in any order.
        square = torch.arange(128 * 128).remainder(7).view(128, 128).float()
        if not (
            (square.to(device) @ square.to(device)).cpu() == square.double() @ square.double()
        ).all():
            return "a matrix product came out wrong"
        _native.try_shared_window(device)
    except RuntimeError as error:
        return str(error).partition("\n")[0]
    return ""


def _survey(on_gpu: bool) -> dict[str, Any]:
    """Tries each device from inside a sandbox, and says what this runner is."""
    cards = []
    if on_gpu:
        torch.cuda.init()
        cards = [torch.cuda.get_device_properties(i) for i in range(torch.cuda.device_count())]
    troubles = [
        compute_mode.trouble(ctypes.CDLL("libcuda.so.1"), index) or _self_test(f"cuda:{index}")
        for index in range(len(cards))
    ] or [_self_test("cpu")]
    return {
        "trouble": f"reports: {troubles[0]}" if all(troubles) else "",
        "cards": [
            {
                "name": card.name,
                "memory_bytes": card.total_memory,
                "trouble": troubles[index],
                "architecture": _ARCHITECTURES.get(card.major, ""),
                "features": back_ends.features(index) | languages.features(),
            }
            for index, card in enumerate(cards)
        ],
        "cpu_features": back_ends.features(None) | languages.features(),
        "torch": torch.__version__,
        "triton": triton.__version__,
        "driver": _driver() if cards else "",
        "cublas_tf32": torch.backends.cuda.matmul.allow_tf32,
        "cudnn_tf32": torch.backends.cudnn.allow_tf32,
        "checks": _native.check_ids(),
        "own_inputs": _native.OWN_INPUTS,
    }


def _driver() -> str:
    """Its release is in the name of the file that libcuda.so.1 links to."""
    number = ctypes.c_int()
    ctypes.CDLL("libcuda.so.1").cuDriverGetVersion(ctypes.byref(number))
    cuda = f"CUDA {number.value // 1000}.{number.value % 1000 // 10}"
    release = re.search(r"/libcuda\.so\.(\d+(?:\.\d+)+)", Path("/proc/self/maps").read_text())
    return f"{release[1]} ({cuda})" if release else cuda
