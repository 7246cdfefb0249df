"""Source files and folders: which are paired, and under which ids."""

import pytest

from harness import assay, candidate, task
from tables import complaint, pairs_in, print_pairs

FUNCTIONAL = task().replace("*rest", "fn=torch.relu")
TEXTS = {"T": task(), "F": FUNCTIONAL, "C": candidate(), "U": "__global__ void k();", "H": "x = 1"}


@pytest.fixture
def tree(tmp_path):
    def write(files):
        """Each word is KIND:PATH, and each file ends with its own path."""
        for word in files.split():
            kind, name = word.split(":")
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{TEXTS[kind]}\n# {name}")
        return tmp_path

    return write


RUN = "C:run/level_1_problem_19_sample_10_kernel.py C:run/level_1_problem_19_sample_2_kernel.py "
PROBLEMS = "T:kb/level1/19_ReLU.py T:kb/level1/1_Mm.py T:kb/level2/19_Conv.py "
RUN_PAIRS = {f"level_1_problem_19_sample_{n}": "kb/level1/19_ReLU.py" for n in (2, 10)}


@pytest.mark.parametrize(
    ("files", "paths", "references"),
    [
        ("T:a.py C:b.py", "a.py b.py", {"b": "a.py"}),
        ("T:a.py C:b.py", "b.py a.py", {"b": "a.py"}),
        ("T:a.py T:b.py", "b.py a.py", {"a": "b.py"}),
        ("F:a.py U:b.cu C:c.py", "b.cu a.py c.py", {"b": "a.py", "c": "a.py"}),
        ("T:a.py C:x/k.py C:y/k.py", "a.py x/k.py y/k.py", {"x/k.py": "a.py", "y/k.py": "a.py"}),
        ("F:a.py U:k/1.cu U:k/2.cu", "a.py k", {"k/1": "a.py", "k/2": "a.py"}),
        ("T:a.py C:k/1.py T:k/echo.py", "a.py k", {"k/1": "a.py", "k/echo": "a.py"}),
        ("T:d/relu_ref.py C:d/relu_2.py C:d/softmax_1.py", "d", {"d/relu_2": "d/relu_ref.py"}),
        ("T:d/reference.py C:d/a.py U:d/a_part.cu", "d", {"d/a": "d/reference.py"}),
        (
            "T:d/x/ref.py C:d/x/new.py T:d/y/model.py H:d/y/bare.py C:d/.old/k.py",
            "d",
            {"x/new": "d/x/ref.py", "y/bare": "d/y/model.py"},
        ),
        (
            "T:d/relu_ref.py T:d/leaky_relu_ref.py C:d/relu_2.py C:d/leaky_relu_2.py H:d/util.py",
            "d",
            {"d/leaky_relu_2": "d/leaky_relu_ref.py", "d/relu_2": "d/relu_ref.py"},
        ),
        (
            "T:d/tasks/add.py T:d/tasks/mul.py C:d/kernels/add.py C:d/kernels/mul/0.py",
            "d",
            {"kernels/add": "d/tasks/add.py", "kernels/mul/0": "d/tasks/mul.py"},
        ),
        (
            "F:d/n/func_forward.py F:d/n/func_backward.py T:d/n/module.py U:d/n/forward.cu "
            "U:d/n/backward.cu U:d/n/more/a.cu",
            "d",
            {"n/forward": "d/n/func_forward.py", "n/more/a": "d/n/func_forward.py"},
        ),
        ("F:d/reference.py U:d/a.cu", "d", {"d/a": "d/reference.py"}),
        (RUN + PROBLEMS, "run kb", RUN_PAIRS),
        (RUN + PROBLEMS, "kb/level1 run", RUN_PAIRS),
        (RUN + PROBLEMS, "run --problems kb", RUN_PAIRS),
        (RUN + PROBLEMS, ".", {f"run/{id_}": path for id_, path in RUN_PAIRS.items()}),
        (RUN + "T:flat/19_ReLU.py", "run flat", dict.fromkeys(RUN_PAIRS, "flat/19_ReLU.py")),
    ],
)
def test_each_candidate_finds_its_reference(tree, files, paths, references):
    pairs = pairs_in(*paths.split(), cwd=tree(files))
    found = [(pair["id"], pair["reference"].split("# ")[-1]) for pair in pairs]
    assert found == list(references.items())


def test_a_task_is_named_however_its_folder_is_reached(tree):
    root = tree("T:relu/reference.py C:relu/a.py " + RUN + PROBLEMS)
    for paths in (["."], ["relu/"], ["relu/a.py", "relu/reference.py"]):
        assert [pair["task"] for pair in pairs_in(*paths, cwd=root)] == ["relu"]
    assert {pair["task"] for pair in pairs_in("run", "kb", cwd=root)} == {"level_1_problem_19"}


def test_a_kernel_that_is_left_over_is_named(tree):
    run = print_pairs("d", cwd=tree("T:d/a/reference.py C:d/a/k.py C:d/b/k.py H:d/b/util.py"))
    assert run.stderr == "assay: d/b/k.py: left out, since it was matched with no reference\n"


@pytest.mark.parametrize(
    ("files", "paths", "cause"),
    [
        ("T:a.py", "a.py", "name a reference and then its candidates"),
        ("T:a.py T:d/reference.py C:d/k.py", "a.py d", "a.py: name a reference and then its"),
        ("T:a.py C:b.py T:c.py C:d.py", "a.py b.py c.py d.py", "a.py and c.py both look like"),
        ("T:a.py", "a.py absent.py", "absent.py: No such file"),
        ("U:a.cu U:b.cu", "a.cu b.cu", "a.cu: name its reference"),
        ("T:d/a.py T:d/b.py C:d/k.py", "d", "d/k.py: its reference may be d/a.py or d/b.py"),
        ("T:d/a.py U:d/k.cu", "d", "need a reference whose forward takes `fn`"),
        (RUN, "run", "--problems"),
        (RUN, "run --problems absent", "absent: No such file"),
        (RUN + "T:kb/level2/19_Conv.py", "run kb", "there is no level1/19_NAME.py"),
        (RUN + PROBLEMS + "T:kb/v0/level1/19_ReLU.py", "run kb", "name one version"),
        (
            RUN + "C:run/level_2_problem_19_sample_0_kernel.py T:flat/19_ReLU.py",
            "run flat",
            "there is no level1/19_NAME.py",
        ),
    ],
)
def test_what_cannot_be_paired_is_refused(tree, files, paths, cause):
    assert cause in complaint(*paths.split(), cwd=tree(files))


@pytest.mark.parametrize(
    "target", ["kb/level1/19_ReLU.py", "run/level_1_problem_19_sample_2_kernel.py"]
)
def test_an_output_never_replaces_a_source(tree, target):
    run = assay("audit", "run", "--problems", "kb", "--csv", target, cwd=tree(RUN + PROBLEMS))
    assert run.returncode == 2
    assert "would overwrite" in run.stderr


def test_a_file_that_looks_like_a_task_is_not_dropped_in_silence(tree):
    run = print_pairs("d", cwd=tree("T:d/relu_ref.py C:d/relu_ref_2.py T:d/relu_v3.py"))
    assert "relu_v3.py: left out" in run.stderr
