"""The Python functions: their options, their refusals, and PyTorch's tools."""

import dataclasses
import inspect

import pytest
import torch
from torch.nn import functional

import assay_gdn
from assay_gdn import _library, _operators
from assay_gdn_check import cases, oracle
from machines import assert_identical, ours

SMALL = {"tokens": 70, "heads": 2, "keys": 32, "values": 16, "dtype": torch.float16}


def assert_same_function(case, ours, reference):
    """Both take the inputs by name, and give the output and the final state."""
    results = case.results(lambda case: ours(**case.inputs))
    expected = case.results(lambda case: reference(**case.inputs), torch.float64)
    errors = oracle.errors(results, expected)
    assert max(errors.values()) < 5e-3, errors


def function_of(member):
    return getattr(assay_gdn, cases.MEMBERS[member].function)


def recurrence(q, k, v, g=None, beta=None, initial_state=None, scale=32**-0.5):
    return oracle.references().oracle(q, k, v, g, beta, beta, initial_state, [], scale, False)


@pytest.mark.parametrize(("member", "floor"), [("gdn", None), ("kda", None), ("kda", -5.0)])
def test_gates_activated_by_the_function(any_machine, member, floor):
    case = any_machine.draw(member, normalize=False, **SMALL)
    g = case.inputs["g"]
    case.inputs["A_log"] = g.new_tensor([-0.5, 0.2])
    case.inputs["dt_bias"] = torch.linspace(-4, -2, g[0, 0].numel(), device=g.device)
    flags = ("use_gate_in_kernel", "use_beta_sigmoid_in_kernel", "allow_neg_eigval")
    options = dict.fromkeys((*flags, "output_final_state"), True)
    options |= {"lower_bound": floor, "safe_gate": True} if floor else {}

    def reference(g, beta, A_log, dt_bias, **others):
        raw = g + dt_bias.view(g.shape[2:])
        rate = A_log.exp() if member == "gdn" else A_log.exp()[:, None]
        g = floor * (rate * raw).sigmoid() if floor else -rate * functional.softplus(raw)
        return recurrence(g=g, beta=2 * beta.sigmoid(), **others)

    function = function_of(member)
    assert_same_function(case, lambda **inputs: function(**inputs, **options), reference)


@pytest.mark.parametrize(("member", "floor"), [("kda", None), ("kda", -5.0), ("gdn2", -5.0)])
def test_an_absent_a_log_is_zeros(any_machine, member, floor):
    case = any_machine.draw(member, normalize=False, **SMALL)
    options = {"use_gate_in_kernel": True, "lower_bound": floor, "output_final_state": True}

    def results(**more):
        return case.results(lambda case: function_of(member)(**case.inputs, **options, **more))

    assert_identical(results(), results(A_log=torch.zeros(2, device=any_machine.device)))


# The parameters of fla 0.6.2 that have defaults, in their order.
COMMON = "scale initial_state output_final_state"
OPTIONAL_IN_FLA = {
    "linear": f"{COMMON} normalize cu_seqlens",
    "ssd": f"g g_gamma {COMMON} state_v_first cu_seqlens cu_seqlens_cpu",
    "gla": f"{COMMON} state_v_first cu_seqlens cu_seqlens_cpu return_intermediate_states",
    "gdn": f"""{COMMON} use_qk_l2norm_in_kernel use_beta_sigmoid_in_kernel allow_neg_eigval
        state_v_first cu_seqlens cu_seqlens_cpu chunk_indices cp_context return_intermediate_states
        disable_recompute use_graph max_num_seqs""",
    "kda": f"""{COMMON} use_qk_l2norm_in_kernel use_gate_in_kernel use_beta_sigmoid_in_kernel
        allow_neg_eigval safe_gate lower_bound disable_recompute return_intermediate_states
        state_v_first cu_seqlens cu_seqlens_cpu cp_context use_graph max_num_seqs""",
    "gdn2": f"""{COMMON} use_qk_l2norm_in_kernel use_gate_in_kernel cu_seqlens cu_seqlens_cpu
        safe_gate lower_bound disable_recompute return_intermediate_states state_v_first
        cp_context""",
}


@pytest.mark.parametrize("member", cases.MEMBERS)
def test_optional_arguments_have_flas_names_and_places(member):
    parameters = inspect.signature(function_of(member)).parameters.values()
    optional = [each.name for each in parameters if each.default is not each.empty]
    assert optional == OPTIONAL_IN_FLA[member].split()


@pytest.mark.parametrize(
    ("member", "options"),
    [
        ("gdn", {"chunk_indices": torch.tensor([[0, 0], [1, 0]]), "disable_recompute": True}),
        ("gdn", {"use_graph": True, "max_num_seqs": 2, "chunk_size": 32}),
        ("gdn", {"g": None, "use_gate_in_kernel": False, "A_log": None, "dt_bias": None}),
        ("kda", {"use_graph": True, "max_num_seqs": 2, "safe_gate": True}),
        ("gdn2", {"cp_context": None, "transpose_state_layout": False}),
        ("gla", {"return_intermediate_states": False}),
    ],
)
def test_arguments_that_change_no_result(any_machine, member, options):
    case = any_machine.draw(member, normalize=False, offsets=[0, 30, 70], **SMALL)
    plain = case.inputs | {"cu_seqlens": case.cu_seqlens, "g": options.get("g", case.inputs["g"])}
    function = function_of(member)
    assert torch.equal(function(**plain | options)[0], function(**plain)[0])


def test_a_scale_and_states_with_values_first(any_machine):
    def flipped(initial_state, **inputs):
        options = {"scale": 0.7, "output_final_state": True, "state_v_first": True}
        o, state = assay_gdn.chunk_gla(**inputs, initial_state=initial_state.mT, **options)
        assert state.is_contiguous()
        return o, state.mT

    case = any_machine.draw("gla", **SMALL)
    assert_same_function(case, flipped, lambda **inputs: recurrence(**inputs, scale=0.7))


def test_one_decay_for_all_tokens(any_machine):
    case = any_machine.draw("linear", states=False, **SMALL)
    case.inputs["g_gamma"] = torch.tensor([-0.1, -0.01], device=any_machine.device)
    assert_same_function(
        case,
        assay_gdn.chunk_simple_gla,
        lambda g_gamma, **inputs: recurrence(**inputs, g=g_gamma.expand(1, 70, 2)),
    )


def test_normalised_linear_attention_in_two_calls(any_machine):
    case = any_machine.draw("linear", states=False, **SMALL)
    case.inputs |= {name: case.inputs[name].abs() for name in "qk"}

    def in_two_calls(**inputs):
        first, second = ({n: x[:, s] for n, x in inputs.items()} for s in (slice(9), slice(9, 70)))
        o, state = assay_gdn.chunk_linear_attn(**first, output_final_state=True)
        assert state[1].shape == (1, 1, 2, 32)
        return torch.cat(
            [o, assay_gdn.chunk_linear_attn(**second, initial_state=state)[0]], 1
        ), None

    def reference(q, k, v):
        scores = torch.einsum("bihk,bjhk->bhij", q, k).tril()
        return torch.einsum("bhij,bjhv->bihv", scores / scores.sum(-1, keepdim=True), v), None

    assert_same_function(case, in_two_calls, reference)


def test_a_loss_on_the_final_state_alone(any_machine):
    case = any_machine.draw("gdn", normalize=False, **SMALL)
    inputs = {name: x.requires_grad_() for name, x in case.inputs.items()}
    state = assay_gdn.chunk_gated_delta_rule(**inputs, output_final_state=True)[1]
    d_v, expected = (
        torch.autograd.grad(x.sum(), inputs["v"])[0] for x in (state, recurrence(**inputs)[1])
    )
    assert oracle.errors({"dv": d_v}, {"dv": expected.double()})["dv"] < 5e-3


def test_strided_and_unaligned_tensors(any_machine):
    def spread(x):
        return torch.stack([x, x], -1)[..., 1]

    def unaligned(x):
        return torch.cat([x.new_zeros(1), x.flatten()])[1:].view(x.shape)

    case = any_machine.draw("gdn2", **SMALL)
    for move in (spread, unaligned):
        inputs = {name: move(x) for name, x in case.inputs.items()}
        moved = dataclasses.replace(case, inputs=inputs, d_o=move(case.d_o))
        assert_identical(ours(case), ours(moved))


def test_without_gradients_the_output_is_the_same(any_machine):
    case = any_machine.draw("kda", **SMALL)
    assert torch.equal(case.call(assay_gdn)[0], ours(case)["o"])


def test_torch_compile_traces_both_passes_whole(any_machine):
    traced = torch.compile(assay_gdn.chunk_kda, backend="aot_eager", fullgraph=True, dynamic=True)
    for tokens in (70, 200):
        case = any_machine.draw("kda", normalize=False, **SMALL | {"tokens": tokens})
        results = case.results(lambda case: traced(**case.inputs, output_final_state=True))
        assert_identical(ours(case), results)


def test_the_operator_keeps_pytorchs_rules(any_machine):
    q, k, v, g, beta, state = any_machine.draw("gdn", **SMALL).inputs.values()
    arguments = q.requires_grad_(), k, v, g, beta, None, state, None, 0.5, True, True, True
    rules = ("test_autograd_registration", "test_faketensor", "test_schema")
    outcomes = torch.library.opcheck(_operators.forward, arguments, test_utils=rules)
    assert set(outcomes.values()) == {"SUCCESS"}


@pytest.mark.parametrize(
    ("member", "change", "message"),
    [
        ("gdn", lambda x: {n: x[n].float() for n in "qkv"}, "q must be torch.bfloat16 or"),
        ("gdn", lambda x: {"v": x["v"].bfloat16()}, "v must be torch.float16, not"),
        ("gdn", lambda x: {"q": x["q"][0]}, r"q must be \[B, T, H, channels\]"),
        ("gdn", lambda x: {"k": x["k"][:, :9]}, "k must have the shape"),
        ("gdn", lambda x: {"v": x["v"][:, :9]}, "v must have the shape"),
        ("gdn", lambda x: {"v": x["v"][:, :, :1]}, "v's 1 heads are no multiple of q's 2"),
        ("gdn", lambda x: {"v": x["v"][..., :0]}, "V must be at least 1"),
        ("gdn", lambda x: {n: x[n].repeat(1, 1, 1, 9) for n in "qk"}, "up to 256, not 288"),
        ("gdn", lambda x: {"g": x["q"]}, r"g must be \[B, T, HV\]"),
        ("kda", lambda x: {"g": x["beta"]}, r"g must be \[B, T, HV, K\]"),
        ("kda", lambda x: {"g": x["v"]}, "g must have the shape"),
        ("kda", lambda x: {"beta": x["g"]}, "beta must have the shape"),
        ("gdn2", lambda x: {"w": x["b"]}, "w must have the shape"),
        ("gdn", lambda x: {"initial_state": x["initial_state"].mT}, "initial_state must have"),
        ("gdn", lambda x: {"g": x["g"].to("meta")}, "g is on meta"),
        ("gdn", lambda x: {"cu_seqlens": x["g"].new_zeros(2)}, "cu_seqlens must be torch.int32"),
        ("gdn", lambda x: {"cu_seqlens": x["g"].new_zeros(1).long()}, "at least two offsets"),
        ("gdn", lambda x: {"use_gate_in_kernel": True}, "needs A_log"),
        ("gdn2", lambda x: {"use_gate_in_kernel": True}, "needs A_log"),
        ("gdn", lambda x: {"use_gate_in_kernel": True, "g": None}, "needs g"),
        ("kda", lambda x: {"use_gate_in_kernel": True, "A_log": x["g"]}, "A_log must have 2 elem"),
        ("kda", lambda x: {"use_gate_in_kernel": True, "dt_bias": x["g"].to("meta")}, "is on meta"),
        ("gdn", lambda x: {"state_v_first": True, "transpose_state_layout": False}, "not both"),
        ("gdn", lambda x: {"return_intermediate_states": True}, "not support return_intermediate"),
        ("gla", lambda x: {"return_intermediate_states": True}, "not support return_intermediate"),
        ("gla", lambda x: {"v": x["v"][..., :12]}, r"initial_state must have.*32, 12]"),
        ("linear", lambda x: {"initial_state": (None, x["q"])}, "the sum of the keys in initial"),
        ("gdn", lambda x: {"allow_neg_eigval": True}, "needs use_beta_sigmoid_in_kernel"),
        ("gdn", lambda x: {"head_first": True}, "does not support head_first"),
        ("gdn", lambda x: {"cu_seqlen": None}, "does not know the argument 'cu_seqlen'"),
        ("ssd", lambda x: {"g_gamma": x["g"][0, 0]}, "g or g_gamma, not both"),
    ],
)
def test_refusals_name_the_cause(any_machine, member, change, message):
    inputs = any_machine.draw(member, **SMALL).inputs
    with pytest.raises((ValueError, TypeError, NotImplementedError), match=message):
        function_of(member)(**inputs | change(inputs))


@pytest.mark.parametrize("offsets", [[0, 50, 40], [0, 30, 71], [-1, 30, 70]])
def test_offsets_that_fall_or_overrun_are_refused(model, offsets):
    with pytest.raises(RuntimeError, match="cu_seqlens must never fall"):
        ours(model.draw("gdn", offsets=offsets, **SMALL))


def test_a_device_without_a_back_end_is_refused(monkeypatch):
    with pytest.raises(ValueError, match="runs on CUDA devices, and the tensors are on cpu"):
        cases.draw("gdn", **SMALL).call(assay_gdn)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: (8, 0))
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda device: "NVIDIA A100")
    with pytest.raises(RuntimeError, match=r"has kernels for sm_90a.*NVIDIA A100 is sm_80"):
        _library.library_for(torch.device("cuda:0"))


def test_a_build_without_nvcc_says_so(monkeypatch, tmp_path):
    monkeypatch.setattr(_library, "PATH", tmp_path / "absent.so")
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: (9, 0))
    with pytest.raises(RuntimeError, match="built without nvcc"):
        _library.library_for(torch.device("cuda:7"))


@pytest.mark.parametrize(
    ("blackwell", "capabilities"), [("sm_100a", [(10, 0)]), ("sm_100f", [(10, 0), (10, 3)])]
)
def test_exactly_the_cards_that_the_library_was_built_for_are_taken(
    monkeypatch, blackwell, capabilities
):
    monkeypatch.setattr(_library, "targets", lambda: ["sm_90a", blackwell])
    cards = [(8, 0), (8, 9), (9, 0), (10, 0), (10, 1), (10, 3), (11, 0), (12, 0), (12, 1)]
    taken = {card: target for card in cards if (target := _library.target_for(*card))}
    assert taken == {(9, 0): "sm_90a"} | dict.fromkeys(capabilities, blackwell)
