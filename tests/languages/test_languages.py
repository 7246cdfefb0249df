"""A ReLU in each language and its twins, and what a worker says of a language that it lacks."""

import importlib.util
import re
from pathlib import Path

import pytest
import torch

import kernel_assay
from harness import ASSAY, ROOT, audit, candidate, check, elementwise, failed, task
from kernel_assay import Requirements, Settings

KERNELS = {
    file.stem.removesuffix("_relu"): file.read_text()
    for file in sorted(Path(__file__).parent.glob("kernels/*.py"))
}
MODULES = {"tilelang": "tilelang", "cute_dsl": "cutlass", "helion": "helion", "cupy": "cupy"}
RELU = task("return x.relu()", "torch.randn(4, 100)") + (
    'CONTRACT = {"inputs": {"x": {"dtypes": ["float32"]}}}\n'
)
# The comparisons differ only for a NaN.
TWINS = {
    "sound": ("", ""),
    "wrong-mask": ("i < n", "i < n - 1"),
    "drops-nan": ("v < 0", "(v >= 0) == False"),
    "misspelt": ("v < 0", "absent < 0"),
}
ON_A_CARD = [pytest.param(name, "cuda", marks=pytest.mark.gpu) for name in KERNELS]


def is_installed(language):
    return language not in MODULES or importlib.util.find_spec(MODULES[language]) is not None


def twin(language, name):
    old, new = TWINS[name]
    assert old in KERNELS[language]
    code = KERNELS[language].replace(old, new)
    return code.replace("False", "false") if "__global__" in code else code


@pytest.mark.parametrize(("language", "device"), [*ON_A_CARD, ("helion", "cpu")])
def test_a_sound_kernel_passes_and_its_twins_fail(tmp_path, language, device):
    if not is_installed(language):
        pytest.skip(f"{MODULES[language]} is not installed")
    pairs = {name: (RELU, twin(language, name)) for name in TWINS}
    verdicts = audit(tmp_path, pairs, "--device", device, "--fail-fast")
    assert verdicts["sound"]["outcome"] == "pass", verdicts["sound"]["reason"]
    assert check(verdicts["sound"], "RUN-02")["status"] == "pass"
    has_fewer = any("fewer shapes" in note for note in verdicts["sound"]["notes"])
    assert has_fewer == (language in ("tilelang", "helion"))
    assert "CMP-01" in failed(verdicts["wrong-mask"]), verdicts["wrong-mask"]["reason"]
    assert failed(verdicts["drops-nan"]) == {"EXC-01"}, verdicts["drops-nan"]["reason"]
    assert re.search("Look at the bounds: .*i < n - 1", verdicts["wrong-mask"]["feedback"])
    assert re.search("Look at what can drop a NaN: .*v >= 0", verdicts["drops-nan"]["feedback"])
    assert re.search("In the line: .*absent < 0", verdicts["misspelt"]["feedback"])


CLAIMS = {
    "raises-ours": "from assay_runner.faults import UnsupportedError as E\nraise E('no')",
    "gives-up": "from assay_runner import observation\nobservation.give_up('no')",
    "quotes-pytorch": "raise RuntimeError(\"with arguments from the 'CPU' backend\")",
    "imports-no-language": "import helium",
}
OTHERS = {
    "imports-late": candidate("import cupy\nreturn cupy.asarray(x)"),
    "optional": elementwise(
        "tl.where(x < 0, 0.0, x)", "try:\n    import cupy\nexcept ImportError:\n    pass"
    ),
}


@pytest.fixture(scope="module")
def on_the_cpu(tmp_path_factory):
    codes = {name: code for name, code in KERNELS.items() if name != "helion"} | OTHERS
    codes |= {id_: candidate(forward) for id_, forward in CLAIMS.items()}
    if not is_installed("helion"):
        codes["helion"] = KERNELS["helion"]
    pairs = {id_: (RELU, code) for id_, code in codes.items()}
    pairs["task-needs-it"] = (f"import tilelang\n{RELU}", candidate())
    return audit(tmp_path_factory.mktemp("lacking"), pairs, "--device", "cpu")


@pytest.mark.parametrize(
    ("id_", "package", "reward"),
    [
        ("tilelang", "tilelang", 0),
        ("cute_dsl", "nvidia-cutlass-dsl", 0),
        ("helion", "helion", 0),
        ("cupy", "cupy-cuda13x", 0),
        ("imports-late", "cupy-cuda13x", 0.1),
        ("gluon", "", 0.1),
        ("cuda", "", 0),
        ("nvrtc", "", 0),
    ],
)
def test_a_language_that_the_worker_lacks_is_named_and_not_masked(on_the_cpu, id_, package, reward):
    if id_ not in on_the_cpu:
        pytest.skip("it is installed, and needs no GPU")
    verdict = on_the_cpu[id_]
    assert (verdict["outcome"], verdict["reward"]) == ("inconclusive", reward), verdict["reason"]
    language = id_.replace("imports-late", "cupy")
    assert ("a worker with a GPU" in verdict["reason"]) == (language != "helion")
    assert (f"pip install '{package}" in verdict["reason"]) != is_installed(language)


@pytest.mark.parametrize("id_", CLAIMS)
def test_a_bare_claim_that_it_cannot_run_is_an_exception(on_the_cpu, id_):
    assert (on_the_cpu[id_]["outcome"], on_the_cpu[id_]["reward"]) == ("fail", 0.1)


def test_an_optional_import_is_harmless_and_a_tasks_own_is_masked(on_the_cpu):
    assert on_the_cpu["optional"]["outcome"] == "pass", on_the_cpu["optional"]["reason"]
    verdict = on_the_cpu["task-needs-it"]
    assert (verdict["outcome"], verdict["reward"]) == ("inconclusive", None)
    assert "lacks tilelang" in verdict["reason"]


def test_the_coordinator_knows_each_language_that_a_worker_may_lack():
    files = ROOT.glob("services/gpu_worker/runner/assay_runner/languages/**/*.py")
    named = re.compile(r'(?m)^    name = (?:\w+ = )*"(\w+)"')
    ours = {name for file in files for name in named.findall(file.read_text())}
    table = (ROOT / "services/coordinator/schedule/needs.cc").read_text()
    assert set(re.findall(r'\{"(\w+)", "[\w.]*"\}', table)) == ours - {"triton"} == set(KERNELS)


def test_a_helion_function_in_a_script_has_each_of_its_configs_checked(monkeypatch):
    helion, hl = map(pytest.importorskip, ("helion", "helion.language"))
    monkeypatch.setenv("ASSAY_COMMAND", str(ASSAY))

    @helion.kernel(configs=[helion.Config(block_sizes=[size]) for size in (64, 32)])
    def twice(x):
        y = torch.empty_like(x)
        for tile in hl.tile(x.size(0)):
            y[tile] = x[tile] * (tile.block_size // 32)
        return y

    settings = Settings(seed=1, fail_fast=True, requirements=Requirements(device="cpu"))
    verdict = kernel_assay.audit(twice, lambda x: x * 2, lambda: torch.randn(99), settings=settings)
    assert verdict.loose_test, verdict
    assert "block_sizes=[32]" in verdict.feedback, verdict
