"""Where FlashInfer-Bench differs from SOL-ExecBench."""

import pytest
import torch

from problems import (
    SCALE_AND_SUM,
    definition,
    load,  # noqa: F401
    pairs_in,
    refusal,
    solution,
    tensor,
    workload,
    write,
)


def data_set(folder, name="scale_and_sum", **changes):
    write(folder / f"definitions/norm/{name}.json", definition(name=name, **changes))
    lines = [{"definition": name, "workload": workload(n), "solution": None} for n in (2, 6)]
    write(folder / f"workloads/norm/{name}.jsonl", lines)
    return folder


def returning(name):
    spec = {"language": "python", "destination_passing_style": False}
    return solution(name, {"main.py": SCALE_AND_SUM}, "main.py::run", **spec)


def test_each_solution_finds_its_definition(tmp_path, load):  # noqa: F811
    data_set(data_set(tmp_path), "other")
    assert [pair["id"] for pair in pairs_in(tmp_path)] == [
        "other/reference",
        "scale_and_sum/reference",
    ]
    own = write(tmp_path / "solutions/me/a.json", returning("a"))
    (pair,) = pairs_in(tmp_path)
    assert pair["id"] == "scale_and_sum/a"
    task, candidate = load(pair)
    inputs = task.get_inputs()
    torch.testing.assert_close(candidate(*inputs), task.Model()(*inputs))
    write(own, returning("a") | {"definition": "lost"})
    assert "a.json: the key \"definition\" is 'lost'" in refusal(tmp_path, own)
    assert "which definition" in refusal(tmp_path, write(tmp_path / "k.py", SCALE_AND_SUM))


def test_names_choose_no_values_and_constraints_bind(tmp_path, load):  # noqa: F811
    inputs = definition()["inputs"] | {"A": tensor("64")}
    constraints = ["rows % 2 == 0", "len(x) == rows", "unknown > 0"]
    task, _ = load(*pairs_in(data_set(tmp_path, inputs=inputs, constraints=constraints)))
    assert "range" not in task.CONTRACT["inputs"]["A"]
    assert task.__problem__.inputs_at({"rows": 4})[3].max() > 0
    with pytest.raises(ValueError, match="rows % 2"):
        task.__problem__.inputs_at({"rows": 3})


@pytest.mark.parametrize(("op_type", "accepted"), [("gemm", False), ("moe", True)])
def test_every_element_must_match_except_in_a_mixture(tmp_path, load, op_type, accepted):  # noqa: F811
    task, _ = load(*pairs_in(data_set(tmp_path, op_type=op_type)))
    expected = torch.ones(200)
    got = expected.index_fill(0, torch.tensor(0), 2)
    assert task.__problem__.accepts(0, [], [expected], [expected + 0.009])
    assert task.__problem__.accepts(0, [], [expected], [got]) == accepted
