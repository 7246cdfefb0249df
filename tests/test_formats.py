"""Tables of pairs: each layout in each format, as people and their tools save them."""

import csv
import gzip
import json
import os
import random
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from harness import ASSAY, assay, wait_for
from tables import (
    FORMATS,
    as_array,
    as_csv,
    as_lines,
    as_pandas,
    as_parquet,
    complaint,
    pairs_in,
    print_pairs,
)

REF = 'class Net:\n    """é, "quoted"; \\"""\n\n\tpass\n'
ONE, TWO = "class NetNew:\n    x = {1: [2]}\n", "def kernel():\n    return 'NaN'\n"
PLAIN = [
    {"id": "007", "reference": REF, "candidate": ONE},
    {"id": "b", "reference": REF, "candidate": TWO},
]


def chat(*turns):
    asked = {"role": "user", "content": "```python\nclass ModelNew: ...\n```"}
    return [m for turn in turns for m in (asked, {"role": "assistant", "content": turn})]


def table(columns, *rows):
    return [dict(zip(columns.split(), row, strict=True)) for row in rows]


def dr_kernel(*rounds):
    rows = ((i, REF, "Model", chat("x", "y", "z"), best) for i, best in enumerate(rounds))
    return table("uuid original_python_code entry_point messages best_round", *rows)


def expect(first, second, **shared):
    return [
        {"id": id_, "reference": REF, "candidate": code, **shared}
        for id_, code in ((first, ONE), (second, TWO))
    ]


LAYOUTS = {
    "plain": (PLAIN, PLAIN),
    "plain without ids": (
        table("task sample reference candidate", ("t", 3, REF, ONE), ("t", 0, REF, TWO)),
        expect("t/3", "t/0", task="t"),
    ),
    "KernelGYM": (
        table(
            "task_id reference_code kernel_code entry_point",
            ("a", REF, ONE, "Net"),
            ("b", REF, TWO, " Net "),
        ),
        expect("a", "b", entry_point="Net"),
    ),
    "Dr. Kernel": (
        table(
            "uuid original_python_code entry_point messages best_round final_speedup",
            (11, REF, "Model", chat(ONE, "worse"), 1, 1.5),
            (12, REF, "Model", chat("worse", TWO), 2, float("nan")),
        ),
        expect("11", "12"),
    ),
    "KernelBook": (
        table("entry_point python_code triton_code", ("Net", REF, ONE), ("Net", REF, TWO)),
        expect("Net/0", "Net/1", entry_point="Net"),
    ),
    "CUDA-L1": (
        table(
            "level_id task_id ref_code custom_code",
            *((2, 7, REF, code) for code in (ONE, "null", "None", TWO)),
        ),
        expect(*(f"level_2_problem_7_sample_{n}" for n in (0, 3)), task="level_2_problem_7"),
    ),
    "Sakana": (
        table(
            "Op_Name Level_ID Task_ID Kernel_Name CUDA_Code PyTorch_Code_Functional Correct",
            ("19_ReLU", 1, 19, "tiled", ONE, REF, True),
            ("19_ReLU", 1, 19, "tiled", TWO, REF, False),
        ),
        expect("19_ReLU/tiled", "19_ReLU/tiled/1", task="level_1_problem_19"),
    ),
}


@pytest.fixture
def save(tmp_path):
    def write(data, name="data"):
        (tmp_path / name).write_bytes(data)
        return tmp_path / name

    return write


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_in_each_format(save, layout, form):
    rows, pairs = LAYOUTS[layout]
    assert pairs_in(save(FORMATS[form](rows))) == pairs


@pytest.mark.parametrize("orient", ["columns", "index", "split", "table"])
def test_each_orient_of_pandas(save, orient):
    for rows, pairs in LAYOUTS.values():
        assert pairs_in(save(as_pandas(rows, orient))) == pairs
    rows = [{"name": "n", "task": "t", "reference": REF, "candidate": f"k{i}"} for i in range(12)]
    shuffled = as_pandas(rows, orient, random.Random(2).sample(range(12), 12))
    assert pairs_in(save(shuffled)) == pairs_in(save(as_lines(rows)))


@pytest.mark.parametrize("orient", ["columns", "index", "split"])
def test_an_index_of_names_gives_the_ids(save, orient):
    rows = table("reference candidate", (REF, ONE), (REF, TWO))
    assert pairs_in(save(as_pandas(rows, orient, ["z", "a"]))) == expect("z", "a")


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("path", ["-", "/dev/stdin"])
def test_a_pipe(form, path):
    command = [ASSAY, "audit", path, "--print-pairs", "--python", sys.executable]
    run = subprocess.run(command, input=FORMATS[form](PLAIN), capture_output=True, check=True)
    assert [json.loads(line) for line in run.stdout.splitlines()] == PLAIN


def test_a_silent_pipe_can_be_interrupted():
    with subprocess.Popen([ASSAY, "audit", "-"], stdin=subprocess.PIPE) as process:
        wait_for(lambda: len(os.listdir(f"/proc/{process.pid}/task")) > 1)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130


RESAVINGS = {
    "BOM": lambda data: b"\xef\xbb\xbf" + data,
    "CRLF": lambda data: data.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n"),
    "CR": lambda data: data.replace(b"\r\n", b"\n").replace(b"\n", b"\r"),
    "blank lines": lambda data: b"\n \n" + data + b"\n\n \n",
    "no last newline": bytes.rstrip,
    "letter case": lambda data: data.replace(b"id", b"ID").replace(b"reference", b"Reference "),
    "two gzip members": lambda data: gzip.compress(data[:50]) + gzip.compress(data[50:]),
}


@pytest.mark.parametrize("form", ["lines", "array", "csv", "tsv"])
@pytest.mark.parametrize("resaving", RESAVINGS)
def test_a_resaving_changes_nothing(save, form, resaving):
    data = RESAVINGS[resaving](FORMATS[form](PLAIN)).replace(b"candIDate", b"Candidate")
    assert pairs_in(save(data)) == PLAIN


@pytest.mark.parametrize(
    "data",
    [
        b"sep=;\r\n" + as_csv(PLAIN, delimiter=";"),
        b"Kernels, May\n,,\n" + as_csv(PLAIN, quoting=csv.QUOTE_ALL) + b",,\n",
        as_csv(PLAIN[:1]) + b"\xef\xbb\xbf" + as_csv(PLAIN[1:]),
        as_csv([{"": i} | row for i, row in enumerate(PLAIN)], delimiter="\t"),
        json.dumps({"name": "run", "data": PLAIN}).encode(),
        b"".join(as_array(row) for row in PLAIN),
        as_csv(PLAIN[:1]) + as_csv([{"x": 1} | dict(reversed(PLAIN[1].items()))]),
        json.dumps({"a": PLAIN[:1], "about": {"id": "x\ny"}, "b": PLAIN[1:], "c": []}).encode(),
        as_lines(PLAIN).replace(b'{"id"', b'{"x": 1, "x": [NaN, -Infinity], "id"'),
    ],
    ids=[
        "semicolons",
        "title",
        "joined",
        "index",
        "wrapped",
        "indented objects",
        "joined with other columns",
        "splits",
        "unused key twice",
    ],
)
def test_other_ways_to_save_a_table(save, data):
    assert pairs_in(save(data)) == PLAIN


@pytest.mark.parametrize(
    "remark",
    [
        b"Total,,,3",
        b"Total,2,2,3",
        b",Total,,3",
        b"-,-,-,ms",
        b"Mean, , ,1.5",
        b"Total,,n/a,3",
    ],
)
def test_a_row_of_totals_or_units_is_named_and_is_no_kernel(save, remark):
    path = save(as_csv([row | {"speedup": 1.5} for row in PLAIN]) + remark + b"\n")
    assert pairs_in(path) == PLAIN
    assert f"{path}:16: left out" in print_pairs(path).stderr


def test_spaces_do_not_make_a_task_another(save):
    [pair] = pairs_in(save(as_lines([PLAIN[0] | {"task": " relu "}])))
    assert pair["task"] == "relu"


def test_a_blank_on_one_side_is_still_a_pair(save):
    rows = [PLAIN[0] | {"candidate": ""}, PLAIN[1] | {"reference": ""}]
    assert pairs_in(save(as_csv(rows))) == rows


@pytest.mark.parametrize(
    "other",
    [
        [{"id": "m", "name": "x"}],
        {"reference": "v1", "candidate": "v2"},
        {"rows": [{"id": "c", "reference": REF}]},
        [json.dumps(PLAIN[0])],
    ],
)
def test_what_else_lies_beside_the_table_is_named(save, other):
    path = save(json.dumps({"models": other, "data": PLAIN}).encode())
    assert pairs_in(path) == PLAIN
    assert f'{path}:1 ("models"): left out' in print_pairs(path).stderr


@pytest.mark.parametrize("split", ["dev", "valid"])
@pytest.mark.parametrize(
    "rows",
    [
        [{"id": "c", "reference": REF}, PLAIN[1]],
        [PLAIN[1], None],
        table("prompt reply", (REF, ONE)),
        table("id prompt reply", ("c", REF, "k")),
        table("reference_code kernel_code", ("r", "k")),
        {"part": [PLAIN[1]]},
        [[PLAIN[1]]],
    ],
)
def test_a_split_with_other_columns_is_refused(save, split, rows):
    data = json.dumps({"train": PLAIN[:1], split: rows}).encode()
    assert "data:1 (" in complaint(save(data))


def test_half_a_surrogate_pair_becomes_a_replacement_character(save):
    pieces = ["\ud83d", "\ude00", "😀", "\ud7ff", "\\", "\\ud83d", '"', "NaN", "x"]
    draw = random.Random(4)
    texts = ["".join(draw.choices(pieces, k=6)) for _ in range(300)]
    rows = [
        {"id": i, text: text, "reference": "r", "candidate": text} for i, text in enumerate(texts)
    ]
    whole = [text.encode("utf-16", "surrogatepass").decode("utf-16", "replace") for text in texts]
    assert [pair["candidate"] for pair in pairs_in(save(as_lines(rows)))] == whole
    row = dr_kernel(None)[0] | {"messages": chat("a\ud83d")}
    assert pairs_in(save(as_csv([row])))[0]["candidate"] == "a\ufffd"


@pytest.mark.parametrize(
    "deep", ["[" * 200_000 + "]" * 200_000, '{"a":' * 200_000 + "1" + "}" * 200_000], ids=["[", "{"]
)
def test_json_that_is_nested_too_deep_is_refused_wherever_it_is(save, deep):
    def fill(document):
        return json.dumps(document).replace('"DEEP"', deep)

    messages = [{"role": "assistant", "content": ONE, "x": "DEEP"}]
    row = dr_kernel(1)[0]
    for text in (
        fill(PLAIN[0] | {"x": "DEEP"}),
        fill({"data": [PLAIN[0] | {"x": "DEEP"}]}),
        fill(row | {"messages": messages}),
        json.dumps(row | {"messages": fill(messages)}),
    ):
        assert "nested more than 1000 deep" in complaint(save(text.encode()))
    other = save(fill({"waive": "DEEP"}).encode(), "other.json")
    assert "nested more than" in complaint(save(as_lines(PLAIN)), "--policy", other)
    run = assay("results", other)
    assert (run.returncode, "nested more than" in run.stderr) == (2, True)


@pytest.mark.parametrize(
    ("policy", "cause"),
    [
        (b'{"waive": ["EXC-2"]}', "no check EXC-2"),
        (b'{"wave": []}', "wave"),
        (b'{"waive": ["EXC-02"], "waive": []}', 'the key "waive" is there twice'),
        (b'{"waive": []}\0{"allow_tf32": true}', "NUL"),
        (b'{\n"waive": [],\n}', "line 3"),
        (None, "contract, strict, task"),
    ],
)
def test_a_bad_policy_is_refused(save, policy, cause):
    name = save(policy, "policy.json") if policy else "strikt"
    assert cause in complaint(save(as_lines(PLAIN)), "--policy", name)


def test_a_policy_with_a_byte_order_mark_is_read(save):
    verdict = {"id": "a", "outcome": "fail", "halt": {"outcome": "fail"}}
    policy = save(b'\xef\xbb\xbf{"waive": ["EXC-02"], "allow_tf32": true}', "policy.json")
    run = assay("results", save(as_lines([verdict]), "v.jsonl"), "--policy", policy, "--json", "-")
    taken = json.loads(run.stdout)["policy"]
    assert (taken["waive"], taken["allow_tf32"]) == (["EXC-02"], True)


def test_any_text_comes_back_from_any_format(save):
    pieces = ['"', "\\", "\n", ",", ";", "\t", "{", "}", "[", "NaN", "é", "😀", " ", "'"]
    draw = random.Random(3)

    def code():
        return "".join(["x", *draw.choices(pieces, k=draw.choice([0, 5, 20_000])), "x"])

    rows = [{"id": str(i), "reference": code(), "candidate": code()} for i in range(60)]
    for form in FORMATS.values():
        assert pairs_in(save(form(rows))) == rows


@pytest.mark.parametrize("form", FORMATS)
def test_a_file_that_is_cut_off_is_refused_or_has_only_whole_pairs(save, form):
    data = FORMATS[form](PLAIN)
    for length in random.Random(1).sample(range(1, len(data)), 4 if "parquet" in form else 40):
        run = print_pairs(path := save(data[:length]))
        if run.returncode == 0:
            assert form in ("lines", "csv", "tsv")
            assert [json.loads(line) for line in run.stdout.splitlines()] in (PLAIN[:1], PLAIN)
        else:
            assert (run.returncode, run.stdout) == (2, "")
            assert str(path) in run.stderr


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (as_lines(PLAIN)[:-9], "data:2: the file is cut off in this record"),
        (b'{"id": "b", "refer', "at column 19 (invalid string: missing closing quote)"),
        (as_lines([PLAIN[0], {"id": "b", "reference": None}]), "must be a string, not null"),
        (as_lines([PLAIN[0], {"reference": REF, "history": PLAIN[1:]}]), '"candidate" is missing'),
        (b'{"reference": "r", "candidate": "c", "candidate": "d"}', "two columns are named"),
        (as_array([PLAIN]), "each record must be one JSON object"),
        (as_lines([PLAIN[0] | {"candidate": "x" * (5 << 20)}]), "the limit is 4194304"),
        (b"\n", "has no pairs"),
        (as_array(PLAIN)[:-2], 'data:11: the file is cut off before the "]"'),
        (as_array(PLAIN).replace(b'"b",', b'"b"'), "data:7: not valid JSON at line 9"),
        (b'{"id": 1,\n' + as_lines(PLAIN), "data:1: not valid JSON at line 2"),
        (as_csv(PLAIN)[:-9], "data:9: the file is cut off inside a quoted cell"),
        (b"id,reference,candidate,x\na,r,c", "data:2: the file is cut off"),
        (b"id,reference,candidate\n\na,r,f(1, 2)\n", "data:3: the header has 3 columns"),
        (b'id,reference,candidate\na,r,x = "\n', "data:2: a quote is out of place"),
        (b"id,reference,candidate\na,r\n", 'data:2: the field "candidate" is missing'),
        (b"id,reference,candidate,candidate\na,r,c,d\n", 'two columns are named "candidate"'),
        (b"id,reference,candidate\na,r,\xe9\n", "data:2: not UTF-8"),
        (b"name;prompt;reply\na;r;c\n", 'data:1: no layout fits (the columns are "name", "prompt"'),
        (as_csv(PLAIN).decode().encode("utf-16"), "UTF-16"),
        (gzip.compress(as_lines(PLAIN))[:-4], "the gzip data is cut off"),
        (b"PAR1 and no more", "the Parquet file is cut off"),
        (b"```json\n" + as_array(PLAIN) + b"\n```", "Markdown fence"),
        (b"// May\n" + as_lines(PLAIN), "starts with a comment"),
        (b"PK\x03\x04", "save it as CSV"),
        (as_lines([LAYOUTS["KernelGYM"][0][0] | LAYOUTS["CUDA-L1"][0][0]]), "the pair may be"),
        (as_lines(LAYOUTS["CUDA-L1"][0][1:3]), "no row of it has code"),
        (as_lines(dr_kernel(3, 4)), 'data:2: "best_round" is 4, but the assistant has only 3'),
        (as_csv([dr_kernel(1)[0] | {"messages": str(chat("x"))}]), "a JSON list of messages"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_table_is_refused_with_its_place_and_cause(save, data, cause):
    assert cause in complaint(save(data))


def test_a_repeated_id_names_both_places(save):
    first, second = save(as_csv(PLAIN), "a.csv"), save(as_parquet(PLAIN[::-1]), "b.parquet")
    assert f'{second} (row 1): the id "b" was already used at {first}:9' in complaint(first, second)
    numbered = save(as_lines(LAYOUTS["KernelBook"][0]))
    numbered.with_name("link").symlink_to(numbered)
    assert "named twice" in complaint(numbered, numbered)
    assert "named twice" in complaint(numbered, numbered.with_name("link"))


def with_a_null_candidate():
    rows = LAYOUTS["CUDA-L1"][0]
    return [rows[0], rows[1] | {"custom_code": None}, *rows[2:]]


def test_a_null_that_csv_made_blank_is_explained(save):
    said = print_pairs(save(as_csv(with_a_null_candidate()))).stderr
    assert said.count('"custom_code" is blank; such rows fail') == 1


def test_rows_without_code_are_named(save):
    path = save(as_lines(with_a_null_candidate()))
    assert print_pairs(path).stderr.splitlines() == [
        f'assay: {path}:{n + 1}: left out, since "level_2_problem_7_sample_{n}" has no code in '
        '"custom_code"'
        for n in (1, 2)
    ]


def test_cuda_l1_grouped_by_level(save):
    row = {"task_id": 4, "ref_code": REF, "custom_code": ONE}
    pairs = pairs_in(save(as_array({"1": [row], "3": [row]})))
    assert [pair["task"] for pair in pairs] == ["level_1_problem_4", "level_3_problem_4"]


@pytest.mark.parametrize(
    ("rounds", "flags", "turns"),
    [
        ((1, 2), [], "xy"),
        ((1, 2, 0), [], "yzx"),
        ((1, 0, None, 3), [], "xzzz"),
        ((1, 2), ["--column", "round="], "zz"),
    ],
)
def test_the_best_round_is_taken(save, rounds, flags, turns):
    pairs = pairs_in(save(as_lines(dr_kernel(*rounds))), *flags)
    assert "".join(pair["candidate"] for pair in pairs) == turns


def test_a_reply_is_passed_on_whole_and_its_fences_choose_no_turn(save):
    draft = f"<think>\n```python\n{ONE}```\n</think>\n"
    thought = {"type": "reasoning", "text": draft}
    conversations = [chat(draft, "no code"), chat(ONE, draft + TWO), chat([thought, {"text": TWO}])]
    rows = [
        row | {"messages": said}
        for row, said in zip(dr_kernel(None, 2, 1), conversations, strict=True)
    ]
    replies = [pair["candidate"] for pair in pairs_in(save(as_lines(rows)))]
    assert replies == ["no code", draft + TWO, TWO]


@pytest.mark.parametrize(
    "extra",
    [
        {"task": {"level": 1}, "entry_point": 5, "candidate_entry_point": [], "sample": None},
        {"task": "Write a kernel.\nBe quick.", "entry_point": "forward"},
        {"task": "x" * 2000, "ID": "other", "Reference": None, "CANDIDATE": 1},
        {"ref_code": "r", "custom_code": "c", "messages": 3, "history": PLAIN},
    ],
)
def test_other_columns_of_a_plain_file_change_nothing(save, extra):
    assert pairs_in(save(as_lines([extra | row for row in PLAIN]), "odd.py")) == PLAIN


def test_printed_pairs_read_back_the_same(save):
    rows = [PLAIN[1] | {"task": "t", "entry_point": "Net", "candidate_entry_point": "kernel"}]
    assert pairs_in(save(as_lines(rows))) == rows
    flags = ("--entry-point", "A", "--candidate-entry-point", "B")
    named = {"entry_point": "A", "candidate_entry_point": "B"}
    assert pairs_in(save(as_lines(rows)), *flags) == [rows[0] | named]


def test_columns_that_the_user_names(save):
    rows = table("op truth reply", ("t", {"code": REF}, ONE), ("t", {"code": REF}, chat("x", TWO)))
    path = save(as_lines(rows))
    code = ("--column", "reference=truth.code", "--column", "candidate=Reply")
    assert pairs_in(path, *code) == expect("row/0", "row/1")
    assert pairs_in(path, *code, "--column", "task=op") == expect("t/0", "t/1", task="t")
    assert 'no column "name" for the id' in complaint(path, *code, "--column", "id=name")
    assert "the roles are id, reference" in complaint(path, "--column", "kernel=reply")


def test_one_named_column_keeps_the_rest_of_a_layout(save):
    rows = [LAYOUTS["CUDA-L1"][0][0] | {"cudnn_code": TWO}]
    (pair,) = pairs_in(save(as_lines(rows)), "--column", "candidate=cudnn_code")
    assert (pair["id"], pair["candidate"]) == ("level_2_problem_7_sample_0", TWO)


def test_parquet_may_hold_any_type_beside_the_code(save):
    import pyarrow.parquet

    def column(value, kind):
        return pyarrow.array([value], kind)

    stamp = pyarrow.timestamp("ns")
    message = pyarrow.struct({"role": "string", "content": "string", "at": stamp})
    columns = [
        ("uuid", column("a", "string")),
        ("original_python_code", column(REF.encode(), "binary")),
        (
            "messages",
            column([{"role": "assistant", "content": ONE, "at": 1}], pyarrow.list_(message)),
        ),
        ("x", column(b"\xff", "binary")),
        ("x", column(b"\xff", "binary").view("string")),
        ("x", column(1, stamp)),
        ("x", column(1, pyarrow.duration("ns"))),
        ("x", column(1, pyarrow.time64("ns"))),
        ("x", column(2**31 - 1, pyarrow.date32())),
        ("x", column([("k", 1)], pyarrow.map_("string", stamp))),
    ]

    def saved(columns):
        names, arrays = zip(*columns, strict=True)
        pyarrow.parquet.write_table(pyarrow.table([*arrays], [*names]), path := save(b""))
        return path

    assert pairs_in(saved(columns)) == [{"id": "a", "reference": REF, "candidate": ONE}]
    assert 'two columns are named "uuid"' in complaint(saved(columns[:1] + columns[:3]))


def test_parquet_without_a_build_takes_the_python_on_the_path(tmp_path, save):
    (tmp_path / "bin").mkdir()
    command = [shutil.copy(ASSAY, tmp_path / "bin"), "audit", save(as_parquet(PLAIN))]
    save(b"raise SystemExit('a generated file was imported')", "json.py")

    def run(path):
        options = {"cwd": tmp_path, "env": {"PATH": str(path)}, "capture_output": True}
        return subprocess.run([*command, "--print-pairs"], text=True, **options)

    assert len(run(Path(sys.executable).parent).stdout.splitlines()) == 2
    without = run(tmp_path)
    assert without.returncode == 2
    assert "pip install pyarrow" in without.stderr


@pytest.mark.parametrize("form", ["lines", "array", "csv"])
def test_memory_does_not_grow_with_the_file(save, form):
    def peak_megabytes(count):
        rows = [{"id": i, "reference": "r", "candidate": "x" * 100_000} for i in range(count)]
        command = [ASSAY, "audit", save(FORMATS[form](rows)), "--print-pairs"]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            process.stdout.read(1)  # It has read everything, and waits to print the rest.
            status = Path(f"/proc/{process.pid}/status").read_text()
            process.kill()
        return int(status.split("VmHWM:")[1].split()[0]) / 1000

    assert peak_megabytes(640) - peak_megabytes(40) < 15


def test_a_blank_candidate_is_audited_in_any_layout(tmp_path):
    rows = [
        {"task_id": i, "reference_code": REF, "kernel_code": code}
        for i, code in enumerate(("", " ", None))
    ]
    (tmp_path / "rows").write_text("".join(json.dumps(row) + "\n" for row in rows))
    assert [pair["id"] for pair in pairs_in(tmp_path / "rows")] == ["0", "1"]
