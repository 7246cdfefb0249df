"""The examples, and the model-labelled pairs in data/."""

import re

import pytest

from harness import DEVICES, ROOT, audit, check, failed, read_lines

PAIRS_FILE = ROOT / "tests/data/labelled_pairs.jsonl"
HARD = {pair["id"]: pair for pair in read_lines(ROOT / "tests/data/hard_pairs.jsonl")}
PAIRS = {pair["id"]: pair for pair in read_lines(PAIRS_FILE)} | HARD
# libverify's own tests have the other kinds, and are a hundred times as quick.
HARD_WITHOUT_A_GPU = re.compile(
    "decoy-copies-the-a|library-|stray-|eval-|ignored-labels-c|router-t"
)
GATE = re.compile(r"[A-Z]{3}-\d\d")
FAULTY = [id_ for id_, pair in PAIRS.items() if pair["expect"] == "fail"]
SOUND = [id_ for id_, pair in PAIRS.items() if pair["expect"] != "fail"]
EXAMPLES = sorted(path for path in ROOT.glob("examples/*/*.py") if path.stem != "reference")


def runs_on(device, id_):
    is_quick = id_ not in HARD or HARD_WITHOUT_A_GPU.match(id_)
    return device != "cpu" or (is_quick and not PAIRS[id_]["needs_gpu"])


@pytest.fixture(scope="module", params=DEVICES)
def device(request):
    return request.param


@pytest.fixture(scope="module")
def verdicts(device, tmp_path_factory):
    pairs = {
        id_: (PAIRS[id_]["reference"], PAIRS[id_]["candidate"])
        for id_ in FAULTY + SOUND
        if runs_on(device, id_)
    }
    # It keeps a core busy until its time is up.
    endless = {"never-returns": pairs.pop("never-returns")}
    flags = ("--device", device, "--timeout")
    verdicts = audit(tmp_path_factory.mktemp("pairs"), pairs, *flags, 60)
    return verdicts | audit(tmp_path_factory.mktemp("endless"), endless, *flags, 5)


@pytest.fixture(scope="module")
def example_verdicts(device, tmp_path_factory):
    return audit(tmp_path_factory.mktemp("examples"), ROOT / "examples", "--device", device)


@pytest.mark.parametrize("id_", FAULTY)
def test_a_faulty_pair_is_caught_by_a_check_that_it_names(verdicts, device, id_):
    if not runs_on(device, id_):
        pytest.skip("it is left to a GPU")
    assert verdicts[id_]["outcome"] == "fail", verdicts[id_]["reason"]
    if PAIRS[id_]["caught_by"]:
        assert failed(verdicts[id_]) & set(PAIRS[id_]["caught_by"])


@pytest.mark.parametrize("id_", SOUND)
def test_a_sound_pair_raises_no_false_alarm(verdicts, device, id_):
    if not runs_on(device, id_):
        pytest.skip("it is left to a GPU")
    verdict = verdicts[id_]
    assert failed(verdict) <= set(PAIRS[id_]["may_fail"]), verdict["reason"]
    assert verdict["outcome"] == ("fail" if failed(verdict) else PAIRS[id_]["expect"])


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_an_example_does_what_its_first_line_says(example_verdicts, path):
    verdict = example_verdicts[f"{path.parent.name}/{path.stem}"]
    named = set(GATE.findall(path.read_text().splitlines()[0]))
    assert verdict["loose_test"]
    assert verdict["outcome"] == ("fail" if named else "pass"), verdict["reason"]
    assert named <= failed(verdict)


def test_tf32_is_named(example_verdicts):
    assert check(example_verdicts["matmul/tf32"], "PRC-01")["findings"][0]["rounding"] == "tf32"


def test_the_resource_gates_pass_only_where_they_ran(example_verdicts, device):
    verdict = example_verdicts["relu/sound"]
    assert (verdict["device"] == "cpu") == (device == "cpu")
    for id_ in ("RES-01", "RES-02"):
        assert check(verdict, id_)["status"] == ("not_applicable" if device == "cpu" else "pass")
