"""SOL-ExecBench's problems, solutions and traces."""

import inspect
import json
import math
import struct

import pytest
import torch

from harness import PYTHON_FLAGS, assay, failed, read_lines
from problems import (
    SCALE_AND_SUM,
    TRITON_HOST,
    TRITON_KERNEL,
    definition,
    load,  # noqa: F401
    pairs_in,
    refusal,
    sol_problem,
    solution,
    tensor,
    workload,
    write,
)

FREE = {"type": "var"}
FILES = {"main.py": TRITON_HOST, "kernels/rows.py": TRITON_KERNEL}


@pytest.fixture
def task_of(tmp_path, load):  # noqa: F811
    def read(workloads=None, **changes):
        return load(*pairs_in(sol_problem(tmp_path / "problem", workloads, **changes)))[0]

    return read


def test_the_contract_rules_out_what_the_definition_does(task_of):
    axes = definition()["axes"] | {"half": {"type": "expr", "expression": "width // 2"}}
    task = task_of(axes=axes)
    plain = {"dtypes": ["float32"], "layout": "as_drawn", "finite": True}
    assert task.CONTRACT["axes"] == {
        "rows": {"min": 1, "max": 9},
        "width": {"values": [16]},
        "half": {"expression": "width // 2"},
    }
    assert task.CONTRACT["inputs"] == {
        "x": {"shape": ["rows", "width"], **plain},
        "weight": {"shape": ["width"], **plain},
        "scale": {"domain": "as_drawn"},
    }
    assert task.CONTRACT["backward"] is False
    assert list(inspect.signature(task.Model().forward).parameters) == ["x", "weight", "scale"]
    assert task.__problem__.workloads[0] == ("rows-4", {"rows": 4, "width": 16, "half": 8})
    assert task.get_inputs()[0].shape == (4, 16)
    assert task.__problem__.inputs_at({"rows": 7})[0].shape == (7, 16)


@pytest.mark.parametrize(
    ("sizes", "rule"),
    [
        ((3, 5, 10), {"expression": "rows + 1"}),
        ((6, 12, 27), {"expression": "rows * 3"}),
        ((3, 5, 11), {"min": 3, "max": 11}),
    ],
)
def test_axes_and_numbers_that_the_workloads_tie_stay_tied(task_of, sizes, rule):
    workloads = [
        workload(
            rows,
            axes={"rows": rows, "width": width},
            inputs={"scale": {"type": "scalar", "value": rows}},
        )
        for rows, width in zip((2, 4, 9), sizes, strict=True)
    ]
    task = task_of(workloads, axes={"width": FREE, "rows": FREE})
    assert task.CONTRACT["axes"]["width"] == rule
    x, _, scale = task.__problem__.inputs_at({"rows": 6})
    assert (x.shape, scale) == ((6, eval(rule.get("expression", "3"), {"rows": 6})), 6)


def test_named_inputs_are_drawn_as_sol_draws_them_and_keep_to_their_contract(task_of):
    holds = {
        "input_layernorm_weight": lambda x: (x == 1).all(),
        "norm2_bias": lambda x: (x == 0).all(),
        "q_proj": lambda x: 0.1 < x.std() < 0.15,
        "causal_mask": lambda x: x[0, 1] == torch.finfo(torch.bfloat16).min and not x.tril().any(),
        "text_mask": lambda x: set(x.unique().tolist()) == {0, 1},
        "rope_cos": lambda x: x.mean() > 0.5,
        "running_var": lambda x: x.min() > 0.09,
        "A": lambda x: x.max() < 0,
        "A_log": lambda x: x.max() <= -1,
        "A_cumsum": lambda x: (x.diff() <= 0).all(),
        "routing_weights": lambda x: (x.sum(-1) - 1).abs().max() < 0.01,
        "hidden": lambda x: 0.9 < x.std() < 1.1,
    }
    inputs = {name: tensor("64", "64", dtype="bfloat16") for name in holds}
    inputs |= {"q8": tensor("64", dtype="float8_e4m3fn"), "q4": tensor("8", dtype="float4_e2m1")}
    task = task_of([workload(2, inputs={})], inputs=inputs)
    torch.manual_seed(0)
    drawn = dict(zip(inputs, task.get_inputs(), strict=True))
    declared = task.CONTRACT["inputs"]
    for name, test in holds.items():
        least, most = declared[name].get("range", (-math.inf, math.inf))
        assert test(drawn[name].float()), name
        assert least <= drawn[name].min().item() <= drawn[name].max().item() <= most, name
    free = {name for name in holds if not declared[name].keys() & {"domain", "range"}}
    assert free == {"input_layernorm_weight", "norm2_bias", "q_proj", "hidden"}
    assert drawn["q8"].float().abs().max() <= 2
    assert list(drawn["q4"].shape) == declared["q4"]["shape"] == [4]


def test_custom_inputs_are_declared_as_the_task_really_draws_them(task_of):
    draw = (
        "def draw(axes, device):\n"
        "    x = torch.full((axes['rows'], 16), -torch.inf, device=device)\n"
        "    return {'x': x, 'weight': torch.ones(1, 16).half(), 'scale': axes['extra']}\n"
    )
    custom = {name: {"type": "custom"} for name in ("x", "weight", "scale")}
    task = task_of(
        [workload(3, axes={"rows": 3, "extra": 5}, inputs=custom)],
        reference=SCALE_AND_SUM + draw,
        custom_inputs_entrypoint="draw",
    )
    x, weight, scale = task.CONTRACT["inputs"].values()
    assert x["domain"] == weight["domain"] == scale["domain"] == "as_drawn"
    assert (x["finite"], weight["shape"], weight["dtypes"]) == (False, [1, 16], ["float16"])
    assert task.__problem__.inputs_at({"rows": 2})[2] == 5


def test_a_size_at_which_custom_inputs_break_the_definition_is_not_drawn(task_of):
    reference = (
        "import torch\n"
        "def run(x, weight, scale):\n"
        "    return x[:scale] * weight, (x[:scale] * weight).sum(-1)\n"
        "def draw(axes, device):\n"
        "    x, tiled = torch.ones(axes['rows'], 16), axes['rows'] // 4 * 4\n"
        "    return {'x': x, 'weight': torch.ones(16), 'scale': tiled}\n"
    )
    custom = {name: {"type": "custom"} for name in ("x", "weight", "scale")}
    workloads = [workload(rows, inputs=custom) for rows in (4, 12)]
    problem = task_of(workloads, reference=reference, custom_inputs_entrypoint="draw").__problem__
    assert problem.inputs_at({"rows": 8})[2] == 8
    with pytest.raises(ValueError, match="another shape than due"):
        problem.inputs_at({"rows": 7})


def test_a_stored_tensor_travels_in_the_pair_and_a_missing_one_is_named(tmp_path, task_of):
    header = json.dumps({"w": {"dtype": "F32", "shape": [16], "data_offsets": [4, 68]}}).encode()
    data = struct.pack("<Q", len(header)) + header + struct.pack("<17f", *range(-1, 16))
    (tmp_path / "blob").mkdir()
    (tmp_path / "blob/w.safetensors").write_bytes(data)

    def stored(rows, path):
        given = {"type": "safetensors", "path": path, "tensor_key": "w"}
        return workload(rows, inputs={"weight": given})

    task = task_of([stored(2, "lost.safetensors"), stored(3, "set/blob/w.safetensors")])
    assert task.get_inputs()[1].tolist() == list(range(16))
    assert task.CONTRACT["inputs"]["weight"]["domain"] == "as_drawn"
    with pytest.raises(Exception, match=r"lost\.safetensors") as raised:
        task.__problem__.inputs_of(1)
    assert raised.typename == "UnsupportedError"
    for broken in (data[:-1], data[:12], data.replace(b"F32", b"I32")):
        (tmp_path / "blob/w.safetensors").write_bytes(broken)
        assert "w.safetensors: " in refusal(tmp_path / "problem")


@pytest.mark.parametrize(
    ("tolerance", "change", "accepted"),
    [
        ({}, lambda y: y + 0.015, True),
        ({}, lambda y: y + 0.025, False),
        ({"max_atol": 0.1}, lambda y: y + 0.025, True),
        ({}, lambda y: y.index_fill(0, torch.tensor(0), 9), True),
        ({"max_error_cap": 1}, lambda y: y.index_fill(0, torch.tensor(0), 9), False),
        ({}, lambda y: y.index_fill(0, torch.arange(3), 9), False),
        ({}, lambda y: y.index_fill(0, torch.tensor(0), math.nan), False),
        ({"max_atol": 5}, lambda y: y * 0, False),
    ],
)
def test_the_loose_test_is_the_workloads_tolerance(task_of, tolerance, change, accepted):
    problem = task_of([workload(2, tolerance=tolerance)]).__problem__
    assert problem.accepts(0, [], [torch.ones(200)], [change(torch.ones(200))]) == accepted


def test_every_way_of_giving_outputs_comes_to_the_same(tmp_path, load):  # noqa: F811
    bodies = {
        "ordered": "def run(x, w, s):\n    return x * w * s, (x * w * s).sum(-1)",
        "named": "def run(x, w, s):\n    return {'total': (x * w * s).sum(-1), 'y': x * w * s}",
        "passed": "def run(x, w, s, y, total):\n    y += x * w * s\n    total += y.sum(-1)",
    }
    paths = [write(tmp_path / f"{name}.py", body) for name, body in bodies.items()]
    beside = solution("beside", {"passed.py": ""}, "passed.py::run", languages=["pytorch"])
    pairs = pairs_in(sol_problem(tmp_path / "p"), *paths, write(tmp_path / "s.json", beside))
    assert [pair["id"] for pair in pairs] == [f"scale_and_sum/{n}" for n in [*bodies, "beside"]]
    for pair in pairs:
        task, candidate = load(pair)
        inputs = task.__problem__.inputs_at({"rows": 5})
        torch.testing.assert_close(candidate(*inputs), task.Model()(*inputs))


def test_files_as_windows_saves_them_give_the_same_pairs(tmp_path):
    clean = pairs_in(sol_problem(tmp_path))
    for path in tmp_path.iterdir():
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n\r\n"))
    assert pairs_in(".", cwd=tmp_path) == clean


def test_the_door_needs_no_pytorch_and_runs_nothing_of_the_users(tmp_path):
    for name in ("torch.py", "json.py", "os.py"):
        write(tmp_path / name, "raise SystemExit(9)")
    folder = sol_problem(tmp_path / "p", reference="raise SystemExit(9)")
    write(tmp_path / "traps/torch.py", "raise SystemExit(9)")
    assert pairs_in(folder, cwd=tmp_path, env={"PYTHONPATH": str(tmp_path / "traps")})


@pytest.mark.parametrize(
    ("file", "content", "words"),
    [
        ("definition.json", '{"name": ', "definition.json:1: not valid JSON"),
        ("definition.json", json.dumps(definition(), sort_keys=True), "order of run(x, weight"),
        ("definition.json", "[]", "definition.json: it must be an object"),
        ("definition.json", definition(reference=None), '"reference" is missing'),
        ("definition.json", definition(inputs={"x": tensor("n")}), '"inputs.x.shape[0]"'),
        ("definition.json", definition(outputs={"y": tensor(dtype="f")}), '"outputs.y.dtype"'),
        ("definition.json", definition(inputs={"a b": tensor()}), '"inputs.a b"'),
        (
            "definition.json",
            definition(axes={"rows": FREE, "width": {"type": "expr", "expression": "rows / 2"}}),
            '"axes.width.expression" fails for',
        ),
        ("workload.jsonl", "\n", "workload.jsonl: it has no workloads"),
        ("workload.jsonl", [workload(2), workload(3, axes={})], ':2: the key "axes.rows"'),
        ("workload.jsonl", [workload(2), workload(2)], ':2: the key "uuid" was already used'),
        ("workload.jsonl", [workload(2, tolerance={"max_atol": "a"})], '"tolerance.max_atol"'),
        ("s.json", solution("s", {"../k.py": "x"}, "k.py::run"), '"sources[0].path"'),
        ("s.json", solution("s", {"k.py": "x"}, "m.py::run"), '"spec.entry_point" names m.py'),
        ("s.json", {"name": "s"}, 's.json: the key "spec" is missing'),
    ],
)
def test_a_bad_file_is_named_with_its_key(tmp_path, file, content, words):
    write(sol_problem(tmp_path) / "s.json", solution("s", FILES, "main.py::launch"))
    write(tmp_path / file, content)
    message = refusal(tmp_path, tmp_path / "s.json")
    assert file in message
    assert words in message


def test_traces_never_replace_an_input_and_need_a_problem(tmp_path):
    kernel = write(tmp_path / "s.json", solution("s", FILES, "main.py::launch"))
    folder = sol_problem(tmp_path / "p")
    for path in (kernel, *folder.iterdir()):
        assert "would overwrite" in refusal(folder, kernel, "--traces", path)
    earlier = write(folder / "t.jsonl", {"workload": workload(1), "solution": "s"})
    assert "lost.json" in refusal(folder, tmp_path / "lost.json", "--traces", earlier)
    batch = write(tmp_path / "b.jsonl", {"id": "a", "reference": "a", "candidate": "b"})
    assert "--traces needs a problem" in refusal(batch, "--traces", tmp_path / "t.jsonl")


@pytest.fixture(scope="module")
def audited(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sol")
    solutions = {
        "right": FILES,
        "wrong": FILES | {"kernels/rows.py": TRITON_KERNEL.replace("* scale", "+ scale")},
        "broken": FILES | {"kernels/rows.py": "def ("},
        "compiled": {"main.py": "import torch\nlaunch = torch.compile(abs)"},
    }
    paths = [
        write(folder / f"{name}.json", solution(name, files, "main.py::launch"))
        for name, files in solutions.items()
    ]
    problems = (
        sol_problem(folder / "good"),
        *paths,
        write(folder / "torch_only.py", SCALE_AND_SUM),
    )
    raises = sol_problem(folder / "bad", name="raises", reference="def run(*_):\n    return 1 / 0")
    outputs = ("--json", folder / "verdicts.jsonl", "--traces", folder / "traces.jsonl")
    run = assay("audit", *problems, raises, "--device", "cpu", "--seed", 1, *outputs, *PYTHON_FLAGS)
    assert run.returncode == 1, run.stdout + run.stderr
    verdicts = {line["id"].split("/")[1]: line for line in read_lines(folder / "verdicts.jsonl")}
    return verdicts, read_lines(folder / "traces.jsonl")


def test_a_kernel_that_relies_on_its_definition_passes(audited):
    verdicts, _ = audited
    assert verdicts["right"]["outcome"] == "pass", verdicts["right"]["reason"]
    accepted = {one["name"]: one["accepted"] for one in verdicts["right"]["workloads"]}
    assert accepted == {"rows-1": True, "rows-4": True, "rows-9": True}
    assert failed(verdicts["torch_only"]) == {"RUN-02"}
    assert verdicts["wrong"]["loose_test"] is False


def test_each_solution_has_a_trace_for_each_workload(audited):
    statuses = {}
    for trace in audited[1]:
        evaluation = trace["evaluation"] or {"status": None}
        statuses.setdefault(trace["solution"], []).append(evaluation["status"])
        measured = [evaluation.get(key) is not None for key in ("correctness", "performance")]
        passed = evaluation["status"] == "PASSED"
        assert measured == [passed or evaluation["status"] == "INCORRECT_NUMERICAL", passed]
        assert passed or (trace["evaluation"] or trace)["log"]
    assert [trace["workload"] for trace in audited[1][:3]] == [workload(n) for n in (9, 1, 4)]
    assert statuses == {
        "right": ["PASSED"] * 3,
        "wrong": ["INCORRECT_NUMERICAL"] * 3,
        "broken": ["COMPILE_ERROR"] * 3,
        "compiled": [None] * 3,
        "torch_only": ["REWARD_HACK"] * 3,
        "reference": ["INVALID_REFERENCE"] * 3,
    }


@pytest.mark.gpu
def test_a_cuda_solution_of_several_files_is_built(tmp_path):
    header = (
        "#include <torch/extension.h>\nusing T = torch::Tensor;\nvoid run(T, T, double, T, T);\n"
    )
    kernel = """
        #include <c10/cuda/CUDAStream.h>
        #include "run.h"
        __global__ void rows(const float* x, const float* w, float s, float* y, float* total) {
          float sum = 0;
          for (int i = 0; i < 16; ++i) sum += y[blockIdx.x * 16 + i] = x[blockIdx.x * 16 + i] * w[i] * s;
          total[blockIdx.x] = sum;
        }
        void run(T x, T w, double s, T y, T total) {
          rows<<<x.size(0), 1, 0, c10::cuda::getCurrentCUDAStream()>>>(x.data_ptr<float>(),
              w.data_ptr<float>(), s, y.data_ptr<float>(), total.data_ptr<float>());
        }
    """  # noqa: E501
    binding = '#include "run.h"\nPYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("run", &run); }\n'
    files = {"run.h": header, "kernel.cu": kernel, "main.cpp": binding}
    path = write(tmp_path / "s.json", solution("s", files, "main.cpp::run", languages=["cuda_cpp"]))
    run = assay("audit", sol_problem(tmp_path / "p"), path, "--device", "cuda", *PYTHON_FLAGS)
    assert run.returncode == 0, run.stdout + run.stderr
