"""Source files and folders: which are paired, and under which ids."""

import pytest

from harness import assay, candidate, task
from tables import complaint, pairs_in, print_pairs

FUNCTIONAL = task().replace("*rest", "fn=torch.relu")
TEXTS = {"T": task(), "F": FUNCTIONAL, "C": candidate(), "U": "__global__ void k();", "H": "x = 1"}
TEXTS |= {"A": "from mine import Fast\nModelNew = Fast"}
TEXTS |= {"B": "def relu(x): ...", "16": "precision: fp16", "32": "precision: fp32"}


@pytest.fixture
def tree(tmp_path):
    def write(files):
        """Each word is KIND:PATH, and each file ends with its own path. A link is @TARGET:PATH."""
        for word in files.split():
            kind, name = word.split(":")
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            if kind.startswith("@"):
                (tmp_path / name).symlink_to(kind[1:])
            else:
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
        ("H:d/reference.py H:d/a.py H:d/__init__.py H:d/x/k.py", "d", {"d/a": "d/reference.py"}),
        ("T:d/Reference.PY C:d/c.PY C:d/sub/k.py", "d", {"d/c": "d/Reference.PY"}),
        ("F:a.PY U:b.CU", "b.CU a.PY", {"b": "a.PY"}),
        ("T:d/ReLU_Ref.py T:d/add.py C:d/relu_1.py", "d", {"d/relu_1": "d/ReLU_Ref.py"}),
        ("T:e/reference.py C:e/k.py @../e:d/link", "d", {"link/k": "e/reference.py"}),
        ("T:e/t.py C:e/k.py @../e/t.py:d/reference.py @../e/k.py:d/a.py", "d", {"d/a": "e/t.py"}),
        (
            "T:d/relu_ref.py C:d/relu_a.py T:e/reference.py C:e/k.py @../e:d/examples",
            "d",
            {"examples/k": "e/reference.py", "d/relu_a": "d/relu_ref.py"},
        ),
        (
            RUN + PROBLEMS + "T:run/best/reference.py C:run/best/a.py",
            "run kb",
            {"best/a": "run/best/reference.py"} | RUN_PAIRS,
        ),
        ("T:.d/reference.py C:.d/k.py", ".d", {".d/k": ".d/reference.py"}),
        (RUN + PROBLEMS, "run kb", RUN_PAIRS),
        (RUN + PROBLEMS + "T:kb/prompts/add.py C:kb/prompts/add_new.py", "run kb", RUN_PAIRS),
        (RUN.replace(".py", ".PY") + PROBLEMS, "run kb", RUN_PAIRS),
        (
            RUN + "T:e/19_ReLU.py @../e:kb/Level1",
            "run kb",
            dict.fromkeys(RUN_PAIRS, "e/19_ReLU.py"),
        ),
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


def pytz_in(folder):
    return f" B:{folder}/pytz/reference.py B:{folder}/pytz/tzinfo.py"


@pytest.mark.parametrize("reference", ["reference", "relu_ref"])
@pytest.mark.parametrize(
    ("files", "note"),
    [
        ("T:d/.old/reference.py C:d/.old/a.py", "d/.old: left out, since it is hidden"),
        ("C:d/_relu_b.py", "d/_relu_b.py: left out, since its name starts with _"),
        (pytz_in("d/.venv/lib"), "d/.venv: left out, since it is hidden"),
        ("H:d/e/pyvenv.cfg" + pytz_in("d/e/x"), "d/e: left out, since it holds installed"),
        ("H:d/e/conda-meta/history" + pytz_in("d/e/x"), "d/e: left out, since it holds installed"),
        ("H:d/e/pytz-1.dist-info/RECORD" + pytz_in("d/e"), "d/e: left out, since it holds"),
        ("C:d/e/site-packages/relu.py", "d/e/site-packages: left out, since it holds installed"),
        (pytz_in("d/vendor"), "d/vendor/pytz/tzinfo.py: left out, since it was matched with no"),
        ("B:d/lib/reference.py C:d/lib/fwd.py", "d/lib/fwd.py: left out, since it was matched"),
        ("C:d/v2/__init__.py", "d/v2/__init__.py: left out, since its name starts with _"),
        ("A:d/more/fused.py", "d/more/fused.py: left out, since it was matched with no"),
        ("B:d/more/softmax.py", "d/more/softmax.py: left out, since it was matched with no"),
        ("@.:d/loop", "d/loop: left out, since it is the same folder as d"),
        ("@..:d/up T:e/reference.py C:e/a.py", "d/up: left out, since it is a link to a folder"),
        ("@absent:d/gone", "d/gone: left out, since it leads nowhere"),
        ("@self:d/self", "d/self: left out, since it leads nowhere"),
    ],
)
def test_what_is_not_the_users_kernel_is_named_and_left_out(tree, reference, files, note):
    root = tree(f"T:d/{reference}.py C:d/relu_a.py {files}")
    assert [pair["id"] for pair in pairs_in("d", cwd=root)] == ["d/relu_a"]
    assert f"assay: {note}" in print_pairs("d", cwd=root).stderr


def test_a_folder_with_two_names_is_read_once_under_its_own(tree):
    root = tree("T:d/v3/reference.py C:d/v3/k.py @v3:d/latest")
    assert [pair["id"] for pair in pairs_in("d", cwd=root)] == ["v3/k"]
    assert (
        "d/latest: left out, since it is the same folder as d/v3"
        in print_pairs("d", cwd=root).stderr
    )


def test_a_source_that_is_not_utf8_is_refused(tree):
    root = tree("T:d/reference.py")
    (root / "d/c.py").write_bytes(b"\xe9")
    assert "c.py: not UTF-8" in complaint("d", cwd=root)


CONFIG = "run/generation_config.yaml"
SECOND_RUN = "C:two/level_1_problem_1_sample_0_kernel.py "


@pytest.mark.parametrize(
    ("config", "arguments", "precision"),
    [
        ("level: 1\nprecision: bf16\nsubset: !!python/tuple\n- null\n- null\n", "run kb", "bf16"),
        ("precision: fp32\n", "run kb", "fp32"),
        (
            "precision: 'fp16'",
            "kb/level1/19_ReLU.py run/level_1_problem_19_sample_2_kernel.py",
            "fp16",
        ),
        ("level: 1\nprompt: |\n  precision: fp16\n", "run kb", None),
        ("", "run kb", None),
        ("precision: fp8", "run two kb --precision bf16", "bf16"),
    ],
)
def test_a_runs_precision_is_the_batchs(tree, service, config, arguments, precision):
    root = tree(RUN + SECOND_RUN + PROBLEMS)
    (root / CONFIG).write_text(config)
    run = assay("submit", *arguments.split(), "--server", service.address, cwd=root)
    ((settings,),) = service.query("SELECT settings FROM batches")
    sent = [name for name in ("fp32", "fp16", "bf16") if name.encode() in settings]
    assert sent == ([precision] if precision else [])
    if "--precision" not in arguments:
        (note,) = (line for line in run.stderr.splitlines() if CONFIG in line)
        assert (precision or "nothing is cast") in note


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ("level: 1\nprecision: fp8", ':2: the precision "fp8" is not one of fp32, fp16, bf16'),
        ("precision: [fp16]", ":1: the precision"),
        ("precision: fp16\nprecision: fp32", ":2: a second precision"),
        ("precision fp16", ":1: it is not a mapping"),
        ("x: " + "[" * 200_000, ":1: "),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_config_is_refused(tree, config, cause):
    root = tree(RUN + PROBLEMS)
    (root / CONFIG).write_text(config)
    assert CONFIG + cause in complaint("run", "kb", cwd=root)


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
        ("H:d/script.py", "d", "such as a reference.py"),
        ("", "absent", "absent: No such file"),
        ("T:d/reference.py @absent.py:d/k.py", "d", "d/k.py: No such file"),
        ("T:d/reference.py C:d/k.py C:d/k.PY", "d", 'the id "d/k" was already used'),
        ("T:d/reference.py T:d/Reference.py C:d/k.py", "d", "d/k.py: its reference may be"),
        (
            RUN + PROBLEMS + SECOND_RUN + f"16:{CONFIG} 32:two/generation_config.yaml",
            "run two kb",
            "it needs fp32, but run/level_1_problem_19_sample_10_kernel.py needs fp16",
        ),
        (
            RUN + PROBLEMS + f"16:{CONFIG} T:d/reference.py C:d/k.py",
            "d run kb",
            "it needs fp16, but d/k.py needs no cast",
        ),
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
