"""What is inferred of a task's integers and ties. One process answers for all, to import once."""

import json
import subprocess

import pytest

from harness import RUNNER, runners_python

AS_DRAWN = {"domain": "as_drawn"}
# The second input, the reference's result, and what is inferred of that input.
CASES = {
    "drawn-at-random": ("torch.randint(0, 12, (5,))", "x[i]", {"range": [0, 11]}),
    "by-keyword": ("torch.randint(high=12, size=(5,)).int()", "x[i]", {"range": [0, 11]}),
    "distinct": ("torch.randperm(12)[:5]", "x[i]", {}),
    "sorted": ("torch.randint(1, 12, (30,)).sort().values", "x[i]", {}),
    "overwrites": ("torch.randint(0, 12, (12,))", "x.index_copy(0, i, x)", AS_DRAWN),
    "overwrites-by-parts": (
        "torch.randint(0, 108, (12,))",
        "x.index_put((i // 9, i % 9), x[:, 0])",
        AS_DRAWN,
    ),
    "one-hot": ("torch.randint(0, 9, (12, 1))", "x.scatter(1, i, 1.0)", {"range": [0, 8]}),
    "guarded-length": ("torch.randint(1, 10, (12, 1))", "x / i.clamp(min=1)", {"range": [0, 9]}),
    "divisor": ("torch.randint(1, 10, (12, 1))", "x / i", {"range": [1, 9]}),
    "last-of-a-length": ("torch.randint(1, 13, (5,))", "x[i - 1]", {"range": [1, 12]}),
    "plain-labels": ("torch.randint(0, 9, (12,))", "F.cross_entropy(x, i)", {"range": [0, 8]}),
    "ignore-index": (
        "torch.randint(0, 9, (12,))",
        "F.cross_entropy(x, i.view(-1), ignore_index=255)",
        {"range": [0, 8], "ignore": 255},
    ),
    "unrouted": ("torch.randint(0, 4, (12, 1))", "x * (i >= 0)", {"range": [0, 3], "ignore": -1}),
    "offsets": ("torch.tensor([0, 5, 7, 12])", "x[: i[1]]", {"domain": "offsets"}),
    "starts-of-bags": (
        "torch.arange(0, 12, 4)",
        "F.embedding_bag(torch.arange(12), x, i)",
        {"domain": "offsets"},
    ),
    "counts": ("torch.tensor([5, 2, 5])", "x.split(i.tolist())[0]", {"domain": "counts"}),
    "top-k-of-each-row": (
        "torch.randn(12, 9).topk(2).indices",
        "x.gather(1, i)",
        {"domain": "rows"},
    ),
}
TIES = {
    "x.argmax(-1)": "first",
    "x.min(0).indices": "first",
    "x.sort(stable=True).indices": "first",
    "x.topk(2).indices": "any",
    "x.argsort() + x.argmax()": "any",
    "(x.max() > 0).long()": "",
}
PROGRAM = """
import json, random, sys, torch, torch.nn.functional as F
from assay_runner.calls import arguments, meanings, ties

def read(second, result):
    def call(flat):
        x, i = arguments.unflatten(*flat)
        return [eval(result)]
    draw = lambda: arguments.flatten([torch.randn(12, 9), eval(second)])
    return meanings.of_task(draw, call, result, ("[]", []))

def only_tied_ranks_move(seed):
    rng = random.Random(seed)
    keys = torch.randint(0, rng.choice([3, 50]), (4, 11)).float()
    dim, largest = rng.choice([0, 1]), rng.random() < 0.5
    values, usual = keys.topk(3, dim, largest)
    with ties.Otherwise():
        other = keys.topk(3, dim, largest).indices
    tied = (keys.unsqueeze(dim) == values.unsqueeze(dim + 1)).sum(dim + 1) > 1
    return (usual != other).equal(tied) and keys.gather(dim, other).equal(values)

torch.manual_seed(0)
asked = json.load(sys.stdin)
print(json.dumps([[read(*one) for one in asked], list(map(only_tied_ranks_move, range(50)))]))
"""


@pytest.fixture(scope="module")
def answers():
    asked = [case[:2] for case in CASES.values()] + [("0", result) for result in TIES]
    run = subprocess.run(
        [runners_python(), "-c", PROGRAM],
        input=json.dumps(asked),
        cwd=RUNNER.parent,
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stderr
    read, moves = json.loads(run.stdout)
    return dict(zip([*CASES, *TIES], read, strict=True)) | {"moves": moves}


@pytest.mark.parametrize("id_", CASES)
def test_integers_vary_only_as_the_task_shows_that_they_may(answers, id_):
    assert answers[id_]["inputs"].get("1") == CASES[id_][2]


@pytest.mark.parametrize("result", TIES)
def test_ties_follow_what_pytorch_documents(answers, result):
    assert answers[result]["ties"] == TIES[result]


def test_a_sort_can_choose_otherwise_at_each_tied_rank_and_at_no_other(answers):
    assert answers["moves"] == [True] * 50
