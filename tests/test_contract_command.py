"""`assay contract`, and contracts in a batch's lines and in verdicts."""

import ast
import csv
import json
import math

import pyarrow
import pyarrow.parquet
import pytest

from harness import _shared_server, assay, read_lines, task
from problems import pairs_in, refusal, sol_problem, write

DECLARED = {"inputs": {"x": {"shape": ["B", 64], "range": [-math.inf, 9.5]}}, "tf32": False}
IN_JSON = {"inputs": {"x": {"shape": ["B", 64], "range": ["-Infinity", 9.5]}}, "tf32": False}


def contract(path, *flags):
    return assay("contract", path, "--seed", 1, "--server", _shared_server(()), *flags)


def test_the_printed_contract_can_be_pasted_back(tmp_path):
    path = write(tmp_path / "task.py", task() + f"CONTRACT = {IN_JSON}\n")
    printed = contract(path).stdout
    (statement,) = ast.parse(printed).body
    fields = ast.literal_eval(statement.value)
    assert statement.targets[0].id == "CONTRACT"
    assert DECLARED["inputs"]["x"].items() <= fields["inputs"]["x"].items()
    marked = {line.split('"')[1] for line in printed.splitlines() if line.endswith("# inferred")}
    assert "layout" in marked
    assert not marked & {"shape", "range", "tf32"}

    write(path, task() + printed)
    assert json.loads(contract(path, "--json").stdout) == json.loads(
        json.dumps(fields), parse_constant=str
    )


def test_a_broken_contract_is_named_by_its_key(tmp_path):
    run = contract(write(tmp_path / "task.py", task() + "CONTRACT = {'tf23': True}\n"))
    assert (run.returncode, run.stdout) == (1, "")
    assert "tf23" in run.stderr


def test_a_problems_folder_has_a_contract(tmp_path):
    fields = json.loads(contract(sol_problem(tmp_path), "--json").stdout)
    assert fields["axes"] == {"rows": {"min": 1, "max": 9}, "width": {"values": [16]}}


def test_a_lines_contract_is_the_same_from_every_kind_of_table(tmp_path):
    contracts = [DECLARED, None, {"axes": {"B": {"min": 2}}}]
    rows = [
        {"id": str(i), "reference": "a", "candidate": "b", "contract": one}
        for i, one in enumerate(contracts)
    ]
    as_text = [row | {"contract": row["contract"] and json.dumps(row["contract"])} for row in rows]
    with (tmp_path / "b.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(as_text)
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(as_text), tmp_path / "b.parquet")
    for path in (write(tmp_path / "b.jsonl", rows), tmp_path / "b.csv", tmp_path / "b.parquet"):
        assert [pair.get("contract") for pair in pairs_in(path)] == [IN_JSON, None, contracts[2]]

    # One schema for all rows gives each the others' keys.
    rows[0]["contract"] = {"tf32": True}
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), tmp_path / "b.parquet")
    read = [pair.get("contract") for pair in pairs_in(tmp_path / "b.parquet")]
    assert read == [row["contract"] for row in rows]


@pytest.mark.parametrize("cell", ["{'tf32': True}", [1], 3, '{"tf32": true, "tf32": false}'])
def test_a_lines_contract_must_be_a_json_object(tmp_path, cell):
    row = {"id": "a", "reference": "a", "candidate": "b", "contract": cell}
    assert 'b.jsonl:1: the field "contract"' in refusal(write(tmp_path / "b.jsonl", row))


def test_a_file_of_verdicts_keeps_and_shows_its_contract(tmp_path):
    fields = {
        "contract": IN_JSON | {"axes": {"B": {}}},
        "inferred": ["axes.B", "tf32"],
        "workloads": [{"name": "w", "accepted": True}],
    }
    halt = {"outcome": "inconclusive", "stage": "task", "message": "m"}
    path = write(
        tmp_path / "v.jsonl", {"id": "a", "outcome": "inconclusive", "halt": halt} | fields
    )
    assay("results", path, "--json", tmp_path / "again.jsonl")
    (again,) = read_lines(tmp_path / "again.jsonl")
    assert (again["contract"], again["inferred"]) == (fields["contract"], fields["inferred"])
    assert again["workloads"][0]["accepted"]
    shown = assay("show", path, "a").stdout
    assert "inputs.x: shape [B, 64], range [-Infinity, 9.5]" in shown
    assert "~tf32 False" in shown
