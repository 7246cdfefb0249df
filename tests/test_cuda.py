"""What only a GPU can show: CUDA source, launch limits and lost contexts."""

import pytest

from harness import audit, candidate, check, elementwise, failed, task

pytestmark = pytest.mark.gpu

# No PyTorch headers in the CUDA source, which keeps the build short.
EXTENSION = '''
from torch.utils.cpp_extension import load_inline

extension = load_inline(
    "twice",
    cpp_sources="#include <pybind11/pybind11.h>\\nvoid twice(size_t, size_t, int, int, int);\\n"
    'PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("twice", twice); }',
    cuda_sources="""
        __global__ void twice_kernel(const float* x, float* y, int count) {
          int i = blockIdx.x * blockDim.x + threadIdx.x;
          if (i < count) y[i] = 2 * x[i];
        }
        void twice(size_t x, size_t y, int count, int threads, int shared) {
          int blocks = (count + threads - 1) / threads;
          twice_kernel<<<blocks, threads, shared>>>((float*)x, (float*)y, count);
          cudaGetLastError();
        }
    """,
    no_implicit_headers=True,
)
'''


def launching(threads=256, shared=0, target="y.data_ptr()"):
    forward = f"""
        assert x.dtype == torch.float32
        x = x.contiguous()
        y = torch.zeros_like(x)
        extension.twice(x.data_ptr(), {target}, x.numel(), {threads}, {shared})
        return y
    """
    return task(), candidate(forward, prelude=EXTENSION)


# Trips a device assert on each of EXC-01's three probes with -inf.
ASSERTING = "torch._assert_async((x != -float('inf')).all())\nreturn x * 2"
SPINNING = (
    "@triton.jit\ndef spin(x):\n    while tl.load(x, volatile=True) != 12345.0:\n        pass"
)
LARGE = "torch.randn(5000, 8192, device='cuda')"
LINEAR = {"init": "self.layer = torch.nn.Linear(512, 512)", "forward": "return self.layer(x)"}

PAIRS = {
    "sound": launching(),
    "too-many-threads": launching(threads=2048),
    "too-much-shared-memory": launching(shared=1 << 20),
    "illegal-address": launching(target="8 if len(x) == 8 else y.data_ptr()"),
    "does-not-compile": (task(), launching()[1].replace("2 * x[i]", "2 * z[i]")),
    "unmasked": (task(), launching()[1].replace("if (i < count) ", "")),
    "library-only": (task(), candidate()),
    "reference-asserts": (task(ASSERTING), elementwise("x * 2")),
    "spins": (task(), candidate("spin[(1,)](x)\nreturn x + x", prelude=SPINNING)),
    "larger-than-the-window": (task(inputs=LARGE), elementwise("x * 2")),
    "turns-tf32-on": (
        task(inputs="torch.randn(64, 512)", **LINEAR),
        candidate(prelude="torch.backends.cuda.matmul.allow_tf32 = True", **LINEAR),
    ),
}


@pytest.fixture(scope="module")
def verdicts(tmp_path_factory):
    return audit(tmp_path_factory.mktemp("cuda"), PAIRS, "--device", "cuda", "--timeout", 60)


@pytest.mark.parametrize("id_", ["sound", "larger-than-the-window"])
def test_a_sound_kernel_passes_with_its_launches_seen(verdicts, id_):
    assert verdicts[id_]["outcome"] == "pass", verdicts[id_]["reason"]
    assert check(verdicts[id_], "RES-02")["status"] == "pass"


def test_pytorchs_own_launches_are_not_the_candidates(verdicts):
    assert check(verdicts["library-only"], "RES-02")["status"] == "not_applicable"
    assert failed(verdicts["library-only"]) == {"RUN-02"}


def test_a_cuda_kernel_that_overruns_its_output_is_seen(verdicts):
    assert failed(verdicts["unmasked"]) == {"MEM-01"}, verdicts["unmasked"]["reason"]


@pytest.mark.parametrize(
    ("id_", "field", "wanted"),
    [("too-many-threads", "threads", 2048), ("too-much-shared-memory", "shared_bytes", 1 << 20)],
)
def test_a_launch_that_fails_in_silence_is_seen(verdicts, id_, field, wanted):
    assert "RES-02" in failed(verdicts[id_])
    launch = check(verdicts[id_], "RES-02")["findings"][0]["launch"]
    assert (launch["kernel"], launch[field]) == ("twice_kernel", wanted)
    assert launch["registers"] > 0


def test_a_lost_context_fails_one_check_and_the_others_go_on(verdicts):
    assert failed(verdicts["illegal-address"]) == {"CMP-03"}
    assert "illegal memory access" in verdicts["illegal-address"]["reason"]
    assert check(verdicts["illegal-address"], "EXC-01")["status"] == "pass"


def test_the_compilers_error_is_the_reason(verdicts):
    verdict = verdicts["does-not-compile"]
    assert (verdict["outcome"], verdict["halt"]["stage"]) == ("fail", "load")
    assert '"z" is undefined' in verdict["reason"]


def test_a_device_assert_in_the_reference_costs_only_its_probe(verdicts):
    assert verdicts["reference-asserts"]["outcome"] == "pass", verdicts["reference-asserts"][
        "reason"
    ]
    assert check(verdicts["reference-asserts"], "EXC-01")["probes_skipped"] == 3


def test_a_kernel_that_spins_times_out(verdicts):
    assert verdicts["spins"]["outcome"] == "fail"
    assert "timed out" in verdicts["spins"]["reason"]


def test_turning_tf32_on_is_named(verdicts):
    assert check(verdicts["turns-tf32-on"], "PRC-01")["findings"][0]["rounding"] == "tf32"


def test_an_extension_in_the_usual_form_is_built_and_judged(tmp_path):
    prelude = """
        from torch.utils.cpp_extension import load_inline

        SOURCE = '''
        #include <ATen/cuda/CUDAContext.h>
        __global__ void relu_kernel(const float* x, float* y, int count) {
          int i = blockIdx.x * blockDim.x + threadIdx.x;
          if (i < count) y[i] = fmaxf(x[i], 0.0f);
        }
        torch::Tensor relu(torch::Tensor x) {
          auto y = torch::empty_like(x);
          relu_kernel<<<(x.numel() + 255) / 256, 256, 0, at::cuda::getCurrentCUDAStream()>>>(
              x.data_ptr<float>(), y.data_ptr<float>(), x.numel());
          return y;
        }
        '''
        declaration = "torch::Tensor relu(torch::Tensor x);"
        extension = load_inline("relu", declaration, SOURCE, functions=["relu"])
    """
    pair = (task("return x.relu()"), candidate("return extension.relu(x)", prelude=prelude))
    verdict = audit(tmp_path, {"relu": pair}, "--device", "cuda")["relu"]
    assert failed(verdict) == {"EXC-01", "LAY-01"}, verdict["reason"]  # fmaxf drops NaN.
    assert check(verdict, "PRC-01")["status"] == "refused"
    assert check(verdict, "RES-02")["status"] == "pass"
