"""Our kernels behind fla's own functions."""

import pytest
import torch

from assay_gdn_check import cases
from machines import assert_identical, ours

ops = pytest.importorskip("fla.ops")
pytest.importorskip("assay_gdn.fla")

SMALL = {"tokens": 70, "heads": 2, "keys": 60, "values": 16}
FLAS_OWN = {
    "gdn": "fla.ops.gated_delta_rule.chunk.ChunkGatedDeltaRuleFunction.apply",
    "kda": "fla.ops.kda.chunk.ChunkKDAFunction.apply",
}

pytestmark = pytest.mark.parametrize("member", FLAS_OWN)


@pytest.fixture(autouse=True)
def _fla_only_says_that_it_ran(monkeypatch, member):
    monkeypatch.setattr(FLAS_OWN[member], lambda *_: ("fla's", None))


def test_flas_function_runs_our_kernels_in_both_passes(any_machine, member):
    case = any_machine.draw(member, offsets=[0, 30, 70], **SMALL)
    assert_identical(case.results(lambda case: case.call(ops)), ours(case))


def test_fla_keeps_what_we_refuse(any_machine, member, monkeypatch):
    def answer(sizes=SMALL, **options):
        inputs = any_machine.draw(member, **sizes).inputs
        with torch.no_grad():
            return getattr(ops, cases.MEMBERS[member].function)(**inputs, **options)[0]

    assert isinstance(answer(chunk_size=32, disable_recompute=True), torch.Tensor)
    assert answer(SMALL | {"dtype": torch.float32}) == "fla's"
    assert isinstance(answer(SMALL | {"keys": 256}), torch.Tensor)
    if member == "gdn":  # fla's own kda refuses it too.
        assert answer(SMALL | {"keys": 264}) == "fla's"
    assert answer(return_intermediate_states=True) == "fla's"
    assert answer(an_option_of_a_later_release=True) == "fla's"
    monkeypatch.setenv("FLA_ASSAY_GDN", "0")
    assert answer() == "fla's"


def test_fla_keeps_a_device_that_we_have_no_kernels_for(member):
    assert cases.draw(member, **SMALL).call(ops)[0] == "fla's"
