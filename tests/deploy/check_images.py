"""Builds both images with podman and runs them confined. It needs root.

If ASSAY_PACKAGES names a folder of Debian packages, they are used and nothing is compiled.
"""

import json
import os

import pytest

from deploying import PACKAGES, VERSION, run
from harness import ROOT

CONFINED = ("--read-only", "--cap-drop=ALL", "--security-opt=no-new-privileges", "--network=none")

EXTENSION = """
from torch.utils.cpp_extension import load_inline

source = '''
#include <cub/warp/warp_reduce.cuh>
#include <cublas_v2.h>
#include <cuda_bf16.h>
__global__ void fill(__nv_bfloat16* x) { x[threadIdx.x] = __float2bfloat16(1); }
void launch(__nv_bfloat16* x) { fill<<<1, 32>>>(x); }
'''
load_inline("probe", "", source, extra_ldflags=["-lcublas"], no_implicit_headers=True,
            is_python_module=False, build_directory="/scratch")
"""


@pytest.fixture(scope="module", autouse=True)
def _images():
    stages = ("command-package", "worker-package") if "ASSAY_PACKAGES" in os.environ else ()
    flags = ["--network=host", *(f"--build-context={stage}={PACKAGES}" for stage in stages)]
    for target in ("coordinator", "worker"):
        naming = ("--target", target, "-t", f"kernel-assay/{target}:{VERSION}")
        run("podman", "build", *flags, "-f", "docker/Dockerfile", *naming, ".", cwd=ROOT)


def inside(image, *command, flags=(), **options):
    name = f"kernel-assay/{image}:{VERSION}"
    return run("podman", "run", "--rm", *CONFINED, *flags, name, *command, **options)


@pytest.mark.parametrize("image", ["coordinator", "worker"])
def test_it_is_not_root(image):
    assert int(inside(image, "-u", flags=["--entrypoint=id"])) >= 10000
    assert VERSION in inside(image, "--version")


@pytest.mark.skipif("ASSAY_PACKAGES" not in os.environ, reason="needs ASSAY_PACKAGES")
@pytest.mark.parametrize("image", ["coordinator", "worker"])
def test_it_has_this_package_and_not_a_cached_one(image):
    sums = run("dpkg-deb", "--info", *PACKAGES.glob("kernel-assay_*.deb"), "md5sums")
    assert (
        inside(image, "/var/lib/dpkg/info/kernel-assay.md5sums", flags=["--entrypoint=cat"]) == sums
    )


def test_the_worker_audits_in_a_sandbox():
    relu = "/usr/share/assay/examples/relu"
    pair = (f"{relu}/reference.py", f"{relu}/drops_nan.py")
    verdict = json.loads(inside("worker", "audit", *pair, "--device=cpu", "--json=-", status=1))
    print(verdict["environment"])
    assert [check["id"] for check in verdict["checks"] if check["status"] == "fail"] == ["EXC-01"]


def test_the_worker_builds_and_loads_cuda_source():
    flags = ("--entrypoint=python3", "--env=TORCH_CUDA_ARCH_LIST=10.0a")
    inside("worker", "-c", EXTENSION, flags=flags)
