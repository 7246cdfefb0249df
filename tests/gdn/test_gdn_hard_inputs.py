"""Inputs that have broken implementations of this family."""

import math

import pytest
import torch

from assay_gdn_check import oracle
from assay_gdn_check.alike_keys import correlated_keys, one_key
from assay_gdn_check.cases import DELTA_MEMBERS, MEMBERS
from machines import DTYPES, assert_close, assert_identical, ours

DECAYING = [member for member in MEMBERS if member != "linear"]
# Keys that nearly coincide magnify each rounding, and more so as beta nears 2.
ALIKE_KEYS_LIMIT = {torch.bfloat16: 4e-2, torch.float16: 5e-3}
NEAR_2_LIMIT = {torch.bfloat16: 5e-2, torch.float16: 7e-3}

pytestmark = pytest.mark.parametrize("dtype", DTYPES)


@pytest.mark.parametrize("beta", [0.99, 1.9])
@pytest.mark.parametrize("member", DELTA_MEMBERS)
def test_one_key_repeated_with_no_decay(machine, member, beta, dtype):
    case = one_key(member, beta, dtype=dtype).to(machine.device)
    assert_close(case, (NEAR_2_LIMIT if beta == 1.9 else ALIKE_KEYS_LIMIT)[dtype])


@pytest.mark.parametrize("member", DELTA_MEMBERS)
def test_a_large_betas_gradient_is_nearly_as_exact_as_that_of_v(any_machine, member, dtype):
    ratio = 1.4 if member == "gdn" else 2
    cases = [one_key(member, 1.9, dtype=dtype, seed=n).to(any_machine.device) for n in range(6)]
    errors = [oracle.errors(ours(case), oracle.truth(case)) for case in cases]
    name = "db" if member == "gdn2" else "dbeta"
    assert sum(error[name] for error in errors) < ratio * sum(error["dv"] for error in errors)


@pytest.mark.parametrize("beta", [0.6, 0.99])
def test_kda_keeps_alike_keys_roundings_from_adding_up(any_machine, beta, dtype):
    cases = [one_key("kda", beta, dtype=dtype, seed=n).to(any_machine.device) for n in range(4)]
    errors = [oracle.errors(ours(case), oracle.truth(case)) for case in cases]
    for name, limit in {"dq": 5.5e-3, "dv": 6e-3, "dbeta": 9e-3}.items():
        assert sum(error[name] for error in errors) / len(errors) < limit, name


@pytest.mark.parametrize("keys", [128, 256])
@pytest.mark.parametrize("spans", [1, 3])
def test_long_keys_that_write_weakly_lose_nothing(machine, cut_into, keys, spans, dtype):
    """The factor of each key is far below fp16's range."""
    cut_into(spans)
    case = machine.draw("gdn", tokens=200, keys=keys, values=32, dtype=dtype)
    for name, factor in {"q": 2000, "k": 2000, "beta": 1e-3, "initial_state": 0}.items():
        case.inputs[name] *= factor
    case.d_final_state.zero_()
    errors = oracle.errors(ours(case), oracle.truth(case))
    assert max(errors["final_state"], errors["dinitial_state"]) < oracle.LIMITS[dtype] / 2


@pytest.mark.parametrize("factor", [1e-2, 1e-4])
@pytest.mark.parametrize(("keys", "spans"), [(64, 1), (128, 3), (256, 1)])
@pytest.mark.parametrize("member", ["gdn", "kda"])
def test_large_values_that_are_written_weakly(
    machine, cut_into, member, keys, spans, factor, dtype
):
    cut_into(spans)
    case = machine.draw(
        member, tokens=200, heads=2, keys=keys, values=32, states=False, dtype=dtype
    )
    case.inputs["beta"] = case.inputs["beta"].float() * factor
    case.inputs["v"] *= 100
    case.d_o *= 100
    assert_close(case)


@pytest.mark.parametrize("beta", [None, 1.9])
@pytest.mark.parametrize("member", DELTA_MEMBERS)
def test_correlated_keys_in_a_long_sequence(any_machine, member, beta, dtype):
    case = correlated_keys(member, beta, dtype=dtype).to(any_machine.device)
    assert_close(case, (NEAR_2_LIMIT if beta == 1.9 else ALIKE_KEYS_LIMIT)[dtype])


@pytest.mark.parametrize("decay", [0.01, 1, 10])
@pytest.mark.parametrize("member", DELTA_MEMBERS)
def test_chunks_that_start_with_alike_keys_and_a_large_beta_and_go_on_otherwise(
    machine, member, decay, dtype
):
    """Their first tokens choose the steps that are meant for such keys."""
    case = machine.draw(member, tokens=150, group=2, keys=96, values=72, dtype=dtype)
    k, beta = case.inputs["k"], case.inputs["b" if member == "gdn2" else "beta"]
    case.inputs["g"] *= decay
    k[:, 1::64] = -k[:, ::64]
    k[:, 7] = beta[:, 9] = 0
    beta[:, ::64] = beta[:, 1::64] = 1.9
    assert_close(case)


@pytest.mark.parametrize(("g", "tokens"), [(-2, 130), (-5, 130), (0, 1)])
@pytest.mark.parametrize("member", DELTA_MEMBERS)
def test_a_large_beta_with_little_state_to_erase(any_machine, member, g, tokens, dtype):
    case = any_machine.draw(member, tokens=tokens, heads=4, states=False, dtype=dtype)
    case.inputs["g"].fill_(g)
    case.inputs["b" if member == "gdn2" else "beta"].fill_(1.9)
    case.d_o *= 100  # Or db would be subnormal in fp16.
    assert_close(case)


@pytest.mark.parametrize("member", DELTA_MEMBERS)
def test_beta_up_to_2(machine, member, dtype):
    case = machine.draw(member, keys=96, values=192, dtype=dtype)
    case.inputs["b" if member == "gdn2" else "beta"] *= 2
    assert_close(case)


@pytest.mark.parametrize("member", ["gdn", "kda"])
def test_a_beta_of_zero_has_a_gradient(machine, member, dtype):
    case = machine.draw(member, dtype=dtype)
    case.inputs["beta"][:, ::2] = 0
    case.inputs["beta"][:, 1::6] = 1e-6
    assert_close(case)


@pytest.mark.parametrize("member", ["gla", "kda", "gdn2"])
def test_a_steady_decay_of_another_strength_in_each_chunk(machine, member, dtype):
    """In bf16 these are the strongest for runs of 64, 32, 16 and 8 tokens, and one too strong."""
    case = machine.draw(member, tokens=320, dtype=dtype)
    for chunk, g in enumerate([-0.57, -1.16, -2.4, -5.1, -5.2]):
        case.inputs["g"][:, 64 * chunk : 64 * chunk + 64, :, 100:] = g
    assert_close(case)


@pytest.mark.parametrize("member", DECAYING)
def test_g_down_to_minus_20(machine, member, dtype):
    case = machine.draw(member, dtype=dtype)
    g = case.inputs["g"]
    g.copy_(-20 * torch.rand(g.shape, generator=torch.Generator().manual_seed(1)))
    g[:, 70:110] = -20
    # Or the initial state's whole gradient would be too small for fp16.
    g[:, 0] = -1
    assert_close(case)


@pytest.mark.parametrize("member", DECAYING)
def test_g_of_minus_infinity_forgets(machine, member, dtype):
    case = machine.draw(member, dtype=dtype)
    case.inputs["g"][:, 20::44] = -math.inf
    assert_close(case)


@pytest.mark.parametrize("member", MEMBERS)
def test_a_very_large_gradient(machine, member, dtype):
    case = machine.draw(member, dtype=dtype)
    case.d_o *= 8000 if dtype == torch.float16 else 1e20
    assert_close(case)


@pytest.mark.parametrize("member", DELTA_MEMBERS)
def test_queries_and_keys_of_zeros_under_normalisation(machine, member, dtype):
    case = machine.draw(member, dtype=dtype)
    case.inputs["q"][:, 5:40] = 0
    case.inputs["k"][:, 20:70] = 0
    assert_close(case)


@pytest.mark.parametrize("member", MEMBERS)
def test_an_empty_sequence_and_tokens_in_none(machine, member, dtype):
    case = machine.draw(member, tokens=200, group=2, offsets=[3, 70, 70, 150], dtype=dtype)
    results = assert_close(case)
    for name in set(results) - {"final_state", "dinitial_state"}:
        assert not results[name][:, :3].any(), name
        assert not results[name][:, 150:].any(), name
    assert torch.equal(results["final_state"][1], case.inputs["initial_state"][1])


@pytest.mark.parametrize("member", MEMBERS)
def test_nan_stays_in_its_own_sequence(machine, member, dtype):
    case = machine.draw(member, tokens=150, keys=64, values=64, offsets=[0, 70, 150], dtype=dtype)
    clean = ours(case)
    for name, tensor in (case.inputs | {"d_o": case.d_o}).items():
        tensor[(1,) if name == "initial_state" else (0, slice(70, None))] = math.nan

    def first_sequence(results):
        return {name: x[0] if "state" in name else x[0, :70] for name, x in results.items()}

    assert_identical(first_sequence(clean), first_sequence(ours(case)))


@pytest.mark.parametrize("member", MEMBERS)
def test_1900_tokens(any_machine, member, dtype):
    assert_close(any_machine.draw(member, tokens=1900, keys=64, values=64, dtype=dtype))
