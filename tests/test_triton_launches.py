"""The runner's hooks on Triton's GPU path, with real compiles for an H100 and a stand-in driver.

They reach into Triton, so run these under each release that is to be supported: see ASSAY_PYTHON.
"""

import json
import os
import subprocess

import pytest

from harness import RUNNER, runners_python

PROGRAM = r"""
import ctypes, json, re, struct, sys, types
from unittest import mock
import torch, triton, triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.backends.nvidia import driver as nvidia
from triton.runtime.driver import driver

sys.path.insert(0, sys.argv[1])
sys.modules["assay_runner._native"] = mock.Mock()  # It is built for one PyTorch.
from assay_runner import observation
from assay_runner.instruments import offsets, stagger
from assay_runner.languages.triton import Triton, launcher

launches, values = [], []
driver.set_active(types.SimpleNamespace(
    get_current_device=lambda: 0,
    get_current_stream=lambda device: 0,
    get_current_target=lambda: GPUTarget("cuda", 90, 32),
    launcher_cls=lambda source, metadata: lambda *call: launches.append(call[:3]),
    utils=mock.Mock(load_binary=lambda name, code, *_: (1, id(code), 32, 0, 1024)),
))

def launch_kernel(function, *call):
    launches.append(call[:3])
    values[:] = [ctypes.string_at(pointer, 8) for pointer in call[8]]
    return 0

launcher._launch_kernel = lambda: launch_kernel
torch.Tensor.is_cuda = True
torch.cuda.get_device_properties = lambda: mock.Mock(shared_memory_per_block_optin=12000)
language = Triton()
language.install()
language.open(on_gpu=True, timed=False)

configs = [triton.Config({"N": size}, num_warps=1) for size in (32, 16, 256, 24)]

@triton.autotune(configs, key=[])
@triton.jit
def square(x, count, scale, N: tl.constexpr):
    tl.static_assert(N % 16 == 0)
    at = x + tl.program_id(0) * count + tl.arange(0, 16)[:, None] * N + tl.arange(0, N)
    tile = tl.load(at)
    tl.store(at, tl.dot(tl.dot(tile, tl.trans(tile)), tile) * scale)

@triton.jit
def plain(x, count):
    tile = tl.load(x + tl.program_id(0).to(tl.int64) * count + tl.arange(0, 256)).reshape(16, 16)
    tl.store(x + tl.arange(0, 256), tl.dot(tile, tile, input_precision="ieee").reshape(256))

def call(kernel, tuning, *arguments, **options):
    language.forget_tuning()
    observation.begin(seen := observation.Observation(tuning))
    try:
        return kernel[(3,)](x, *arguments, **options), seen
    except triton.OutOfResources:
        return None, seen

x = torch.zeros(4096)
facts = {"chosen": [], "compiled": []}
for tuning in range(4):
    facts["chosen"].append(re.search(r"N: (\d+)", call(square, tuning, 7, 0.5)[1].tuning)[1])
    facts["compiled"].append(len(square.fn.device_caches[0][0]))
call(square, 1, 16, 0.5)
facts["compiled"].append(len(square.fn.device_caches[0][0]))
facts["misfits"] = [config.kwargs["N"] for config in square.assay_misfits]
del launches[:]
kernel, seen = call(square, 0, 7, 0.5)
facts |= {"grids": launches[:], "square": [seen.asked_for_tf32, seen.narrow_offsets, seen.tunings]}
[ptx] = language.ptx_of(kernel.function, "square")
if values:
    sent = [struct.unpack_from(code, value)[0] for code, value in zip("QifQQ", values, strict=True)]
    assert sent == [x.data_ptr(), 7, 0.5, 0, 0], sent
    assert len(re.findall(r"^\s*\.param ", ptx, re.MULTILINE)) == len(values)
facts["builds_launchers"] = hasattr(nvidia, "make_launcher") and not values
facts["narrow_ptx"] = offsets.are_narrow(ptx)
twin = stagger.rewritten(ptx)
facts["sleeps"] = twin.count("nanosleep") - len(re.findall(r"\bbar(?:rier)?\.sync", ptx))
backend = square.fn.device_caches[0][3]
assert backend.make_cubin(twin, {}, backend.parse_options({}), 90)
seen = call(plain, 0, 7)[1]
facts["plain"] = [seen.asked_for_tf32, seen.narrow_offsets, seen.compile_seconds > 0]
seen = call(square.fn, 0, 7, 0.5, N=256, num_warps=1)[1]
facts["refused"] = [(one.kernel, one.shared_bytes > 12000) for one in seen.refused_launches]
print(json.dumps(facts))
"""


@pytest.fixture(scope="module")
def facts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("launches")
    (folder / "program.py").write_text(PROGRAM)
    command = [runners_python(), "-I", "program.py", RUNNER.parent]
    environment = os.environ | {"TRITON_CACHE_DIR": str(folder / "cache")}
    return json.loads(subprocess.check_output(command, cwd=folder, env=environment))


def test_each_configuration_is_taken_in_turn_but_for_those_that_do_not_fit(facts):
    assert facts["chosen"] == ["16", "32", "32", "32"]
    assert facts["misfits"] == [256, 24]


def test_at_each_shape_only_the_lightest_is_compiled_until_another_is_asked_for(facts):
    assert facts["compiled"] == [1, 3, 3, 3, 6]


def test_a_tuned_kernel_is_launched_twice_with_no_launcher_built(facts):
    assert facts["grids"] == [[3, 1, 1]] * 2
    assert not facts["builds_launchers"]


def test_tf32_and_narrow_offsets_are_read_from_the_compiled_code(facts):
    assert (facts["square"], facts["narrow_ptx"]) == ([True, "square", 4], True)
    assert facts["plain"] == [False, "", True]


def test_a_twin_sleeps_at_its_start_and_at_each_barrier(facts):
    assert facts["sleeps"] == 2


def test_a_launch_that_triton_refuses_is_noted(facts):
    assert facts["refused"] == [["square", True]]
