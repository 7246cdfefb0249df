"""Operators of Liger and fla, as they are installed, audited forward and backward."""

import functools

import pytest
import torch
import torch.nn.functional as F

import kernel_assay
from harness import ASSAY, DEVICES
from kernel_assay import Requirements, Settings

liger = pytest.importorskip("liger_kernel.ops")
fla = pytest.importorskip("fla.modules.activations")


@pytest.fixture(params=DEVICES)
def faults(request, monkeypatch):
    """Audits, and gives the checks that failed."""
    monkeypatch.setenv("ASSAY_COMMAND", str(ASSAY))
    settings = Settings(seed=1, requirements=Requirements(device=request.param))

    def audited(*given):
        verdict = kernel_assay.audit(*given, settings=settings)
        print(verdict)
        counts = {check.id: check.probes_counted for check in verdict.checks}
        assert verdict.loose_test
        assert min(counts["CMP-01"], counts["CMP-02"]) > 1
        assert verdict.outcome in ("pass", "fail")
        return {check.id for check in verdict.checks if check.status == "fail"}

    return audited


def drawing(*shapes):
    return lambda: [torch.randn(shape, requires_grad=True) for shape in shapes]


def test_ligers_softmax(faults):
    assert faults(liger.LigerSoftmaxFunction, lambda x: x.softmax(-1), drawing((3, 24))) == set()


def test_ligers_squared_relu(faults):
    """Its `tl.maximum` drops a NaN."""
    kernel = liger.LigerReLUSquaredFunction
    assert faults(kernel, lambda x: x.relu().square(), drawing((3, 24))) == {"EXC-01"}


def test_ligers_swiglu(faults):
    """Its backward saves memory by writing over the inputs."""
    kernel = liger.LigerSiLUMulFunction
    assert faults(kernel, lambda a, b: F.silu(a) * b, drawing((3, 24), (3, 24))) == {"MEM-03"}


def test_ligers_rms_norm(faults):
    kernel = functools.partial(liger.LigerRMSNormFunction, eps=1e-6, in_place=False)
    reference = lambda x, w: F.rms_norm(x, w.shape, w, 1e-6)  # noqa: E731
    assert faults(kernel, reference, drawing((3, 24), 24)) == set()


def test_ligers_layer_norm(faults):
    kernel = functools.partial(liger.LigerLayerNormFunction, eps=1e-6)
    reference = lambda x, w, b: F.layer_norm(x, w.shape, w, b, 1e-6)  # noqa: E731
    assert faults(kernel, reference, drawing((3, 24), 24, 24)) == set()


def test_flas_swiglu(faults):
    assert faults(fla.swiglu, lambda a, b: F.silu(a) * b, drawing((3, 24), (3, 24))) == set()


def test_flas_log_sigmoid(faults):
    assert faults(fla.logsigmoid, lambda x: F.logsigmoid(x), drawing((3, 24))) == set()


def test_flas_l2_norm(faults):
    from fla.modules.norm.l2norm import l2norm

    reference = lambda x: x * (x.square().sum(-1, keepdim=True) + 1e-6).rsqrt()  # noqa: E731
    assert faults(l2norm, reference, drawing((3, 24))) == set()
