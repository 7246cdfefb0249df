"""What a Python task declares. The tests of libverify have the probes of each field."""

import json

import pytest

from harness import (
    DEVICES,
    audit_library_code,
    candidate,
    check,
    failed,
    task,
)

NARROW = {"dtypes": ["float32"], "layout": "contiguous", "finite": True}
WIDTHS = {"axes": {"D": {"values": [64, 128]}}, "inputs": {"x": {"shape": ["B", "D"]}}}
ONLY_WIDTHS = candidate("return x + x if x.shape[1] in (64, 128) else x")


def declaring(contract, *arguments, **options):
    return f"{task(*arguments, **options)}\nCONTRACT = {contract}\n"


def scaling(name, factor):
    return (
        f"import torch\nclass {name}(torch.nn.Module):\n"
        "    def __init__(self, gain):\n        super().__init__()\n        self.gain = gain\n"
        f"    def forward(self, data):\n        return data['x'] * {factor}\n"
        "def get_inputs():\n    return [{'x': torch.randn(4, 8), 'scale': 0.5}]\n"
        "def get_init_inputs():\n    return [2]\n"
    )


SCALED = scaling("Model", "self.gain * data['scale'] * (1 + self.training)") + (
    "CONTRACT = {'inputs': {'data': {'dtypes': [torch.float32]}, \"data['scale']\": "
    "{'range': (0.25, 4)}}, 'constructor': {'gain': {'values': {2, 3}}}, 'modes': ['eval']}\n"
)
PACKED = {
    "axes": {"W": {"expression": "2 * H"}, "H": {"values": [8, 12]}},
    "inputs": {"x": {"shape": ["B", "W"]}, "rest[0]": {"shape": ["H"]}},
}
GATED = "return x[:, ::2] * x[:, 1::2] * rest[0]"
SIGNLESS = task(prelude="def canonical(y):\n    return y.abs()")
ROUNDING = declaring({"inputs": {"x": NARROW}}, "return x.bfloat16().float().tanh()")
HALVES = "return x * rest[0].chunk(2, 1)[1]"
LINEAR = """import torch
class Model(torch.nn.Module):
    def __init__(self, width):
        super().__init__()
        self.layer = torch.nn.Linear(width, 5)
    def forward(self, x):
        return self.layer(x)
get_inputs, get_init_inputs = lambda: [torch.randn(4, 16)], lambda: [16]
CONTRACT = {"constructor": {"width": {"values": [16, 24]}}}
"""


def relying_on(assumption, fields, draw):
    """Both axes are declared, so that the assertion would fail and not be a refusal."""
    contract = {"axes": {"M": {}, "N": {}}, "inputs": {"x": {"shape": ["M", "N"]} | fields}}
    return declaring(contract, inputs=draw), candidate(f"assert {assumption}\nreturn x + x"), None


def through_bits(dtype, bits):
    draw = f"torch.randn(4, 8), torch.randint(99, (4, 8), dtype=torch.{bits}).view(torch.{dtype})"
    forward = f"return x * rest[0].view(torch.{bits}), rest[0].clone()"
    return task(forward, draw), candidate(forward), None


# Each with the start of a probe's name on which it fails.
PAIRS = {
    "listed-widths": (declaring(WIDTHS), ONLY_WIDTHS, None),
    "any-width": (task(), ONLY_WIDTHS + f"CONTRACT = {WIDTHS}\n", "CMP-03/size-64"),
    "numbers": (
        SCALED,
        scaling("ModelNew", "self.gain * data['scale'] * (1 + self.training)"),
        None,
    ),
    "fixed-gain": (
        SCALED,
        scaling("ModelNew", "2 * data['scale'] * (1 + self.training)"),
        "CMP-01/built-with-gain-3",
    ),
    "fixed-scale": (
        SCALED,
        scaling("ModelNew", "self.gain * 0.5 * (1 + self.training)"),
        "CMP-01/called-with",
    ),
    "fixed-mode": (
        SCALED,
        scaling("ModelNew", "self.gain * data['scale'] * 2"),
        "CMP-01/in-eval-mode",
    ),
    "derived-axis": (
        declaring(PACKED, GATED, "torch.randn(4, 16), torch.randn(8)"),
        candidate(f"assert x.shape[1] == 16\n{GATED}"),
        "CMP-03/size-8-to-12",
    ),
    "other-sign": (SIGNLESS, candidate("return x * -2"), None),
    "other-size": (SIGNLESS, candidate("return x * -3"), "CMP-01/own-draw"),
    "rounds-later": (ROUNDING, candidate("return x.tanh().bfloat16().float()"), None),
    "rounds-coarser": (ROUNDING, candidate("return (x.tanh() * 4).round() / 4"), "CMP-01/own-draw"),
    "halves": (
        task(HALVES, "torch.randn(4, 16), torch.randn(4, 32)"),
        candidate("return x * rest[0][:, 16:32]"),
        "CMP-03/size-16",
    ),
    "listed-width": (
        LINEAR,
        LINEAR.replace("Model", "ModelNew").replace(
            "return self.", "assert x.shape[1] == 16; return self."
        ),
        "CMP-03/size-16-to-24",
    ),
    "second-dtype": (
        declaring(
            {"inputs": {"rest[0]": {"dtypes": ["float16", "float32"]}}},
            "return x * rest[0]",
            "torch.randn(8), torch.randn(8).half()",
        ),
        candidate("assert rest[0].dtype == torch.half\nreturn x * rest[0]"),
        "PRC-01/float32",
    ),
    "columns": relying_on(
        "x.stride(0) == 1 or 1 in x.shape", {"layout": "as_drawn"}, "torch.randn(8, 6).t()"
    ),
    "open-range": relying_on(
        "0 < x.min() and x.max() < 1",
        {"range": [1e-8, 0.9999], "dtypes": ["float16"]},
        "torch.rand(4, 8).half() / 2 + 0.1",
    ),
    "two-rules": relying_on(
        "(x.sum(1) - 1).abs().max() < 0.01",
        NARROW | {"domain": "probabilities", "range": [0, 0.5]},
        "torch.rand(4, 8).softmax(1)",
    ),
    "empty-axis": (
        declaring(
            {"axes": {"B": {"min": 0}}, "inputs": {"x": {"shape": ["B"]}}},
            "return x[rest[0]]",
            "torch.randn(8), torch.randint(8, (5,))",
        ),
        candidate("return x[rest[0]]"),
        None,
    ),
    "unsigned": through_bits("uint32", "int32"),
    "packed-fp4": through_bits("float4_e2m1fn_x2", "uint8"),
}
MALFORMED = {
    "unknown": ({"inputs": {"x": {"finit": True}}}, '["x"]["finit"] is not a key'),
    "type": ({"axes": {"D": {"values": 64}}}, '["D"]["values"] must be a list'),
    "fraction": ({"axes": {"D": {"min": 1.5}}}, '["D"]["min"] must be a whole number'),
    "whole": ([1], "CONTRACT must be a dict"),
    "expression": (WIDTHS | {"axes": {"D": {"expression": "9**9**9"}}}, '["D"]["expression"]'),
}


@pytest.fixture(scope="module", params=DEVICES)
def verdicts(request, tmp_path_factory):
    rows = [{"id": id_, "reference": pair[0], "candidate": pair[1]} for id_, pair in PAIRS.items()]
    rows += [
        {"id": id_, "reference": declaring(contract), "candidate": candidate()}
        for id_, (contract, _) in MALFORMED.items()
    ]
    rows.append(rows[0] | {"id": "overlaid", "contract": {"axes": {"D": {"values": [32, 64]}}}})
    folder = tmp_path_factory.mktemp("contracts")
    (folder / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return audit_library_code(folder, folder / "rows.jsonl", "--device", request.param)


@pytest.mark.parametrize("id_", PAIRS)
def test_a_kernel_is_held_to_its_tasks_contract_and_no_more(verdicts, id_):
    verdict, probe = verdicts[id_], PAIRS[id_][2]
    assert verdict["outcome"] == ("fail" if probe else "pass"), verdict["reason"]
    if probe:
        findings = check(verdict, probe[:6])["findings"]
        assert any(finding["probe"]["name"].startswith(probe) for finding in findings), findings


@pytest.mark.parametrize("id_", MALFORMED)
def test_a_malformed_contract_is_the_tasks_defect_and_names_its_key(verdicts, id_):
    assert verdicts[id_]["outcome"] == "task_defect"
    assert MALFORMED[id_][1] in verdicts[id_]["reason"]


def test_a_lines_contract_is_laid_over_the_tasks(verdicts):
    verdict = verdicts["overlaid"]
    assert verdict["contract"]["axes"]["D"] == {"values": [32, 64]}
    assert verdict["contract"]["inputs"]["x"]["shape"] == ["B", "D"]
    assert "CMP-03" in failed(verdict)


def test_a_verdict_says_what_was_inferred_and_what_was_not_probed(verdicts):
    verdict = verdicts["rounds-later"]
    assert verdict["contract"]["rounds_to"] == "bfloat16"
    assert {"rounds_to", "inputs.x.shape"} <= set(verdict["inferred"])
    assert "inputs.x.layout" not in verdict["inferred"]
    for id_ in ("PRC-02", "EXC-01", "LAY-01"):
        assert check(verdict, id_)["status"] == "not_applicable"
