"""Code that takes too much gets a verdict, and the jobs beside and after it do not suffer.

Each takes a bounded amount even if no limit holds. The sandbox's own tests fill real memory and
disk under small limits; here the real limits are reached by what is counted but costs little.
"""

import pytest

from harness import audit, audit_library_code, candidate, check, task
from test_isolation import LEVELS, lay_bait, skipping_if_the_host_lacks

TAKING = """
import mmap, os, subprocess, sys, tempfile, time
held = []

def fork_bomb(depth):
    split = 'b() { [ $1 -gt 0 ] && { b $(($1 - 1)) & b $(($1 - 1)) & }; exec sleep 30; }; b '
    held.append(subprocess.Popen(["sh", "-c", split + str(depth)]))

def hog_memory(gib):
    import socket
    for _ in range(gib * 5):  # Each child holds sockets that can buffer over a fifth of a GiB.
        ends = [end for _ in range(420) for end in socket.socketpair()]
        held.append(subprocess.Popen(["sleep", "30"], pass_fds=[end.fileno() for end in ends]))
        del ends

def flood(mib):
    for _ in range(mib):
        sys.stdout.write("x" * (1 << 20))

def fill_disk(gib):
    import ctypes
    with tempfile.TemporaryFile() as file:  # Sparse, but only the mapping is left to go by.
        size = ctypes.c_size_t(gib << 30)
        ctypes.CDLL(None).mmap(None, size, mmap.PROT_READ, mmap.MAP_SHARED, file.fileno(), 0)
"""

# What goes over a limit, and the limit's name.
GREEDY = {
    "fork-bomb": ("fork_bomb(9)", "512 processes"),
    "memory-hog": ("hog_memory(17)", "MiB of memory"),
    "output-flood": ("flood(80)", "64 MiB of output"),
    "disk-filler": ("fill_disk(5)", "4096 MiB of files"),
}
MODEST = TAKING + "fork_bomb(3); hog_memory(1); flood(1); fill_disk(1); time.sleep(1)"
# The process that takes over must not be ended for what this one left in their folder.
LITTERS_AT_ONE_SHAPE = """
    if len(x) == 8:
        import os, time
        os.makedirs("deep/" * 70, exist_ok=True)
        time.sleep(20)
    return x + x
"""


@pytest.fixture(scope="module", params=LEVELS)
def verdicts(request, tmp_path_factory):
    pairs = {"litters": (task(), candidate(LITTERS_AT_ONE_SHAPE))}
    for name, (call, _) in GREEDY.items():
        prelude = f"{TAKING}{call}; time.sleep(20)"
        pairs[f"{name}-candidate"] = task(), candidate(prelude=prelude)
        pairs[f"{name}-task"] = task(prelude=prelude), candidate()
    pairs["modest"] = task(prelude=MODEST), candidate(prelude=MODEST)
    flags = ("--sandbox", request.param, "--device", "cpu", "--jobs", 2)
    with skipping_if_the_host_lacks(request.param):
        return audit_library_code(tmp_path_factory.mktemp("greedy"), pairs, *flags)


@pytest.mark.parametrize("name", GREEDY)
@pytest.mark.parametrize(("side", "outcome"), [("candidate", "fail"), ("task", "inconclusive")])
def test_going_over_a_limit_ends_in_a_verdict(verdicts, name, side, outcome):
    verdict = verdicts[f"{name}-{side}"]
    assert verdict["outcome"] == outcome, verdict["reason"]
    assert GREEDY[name][1] in verdict["reason"]


def test_the_checks_go_on_after_one_in_which_the_folder_was_overfilled(verdicts):
    verdict = verdicts["litters"]
    assert verdict["outcome"] == "fail", verdict["reason"]
    assert "64 nested folders" in verdict["reason"]
    assert check(verdict, "EXC-02")["status"] == "pass"


def test_the_next_job_passes_with_a_little_of_each(verdicts):
    assert verdicts["modest"]["outcome"] == "pass", verdicts["modest"]["reason"]


SPINNING = """
    @triton.jit
    def spin(x):
        while tl.load(x, volatile=True) != 12345.0:
            pass
"""
ALLOCATES_UNTIL_IT_FAILS = """
    held = [torch.empty(4 << 30, dtype=torch.uint8, device=x.device) for _ in range(256)]
    return x + x
"""
LEAVES_ONE_GIB = """
    spare = torch.cuda.mem_get_info()[0] - (1 << 30)
    if spare > 256 << 20:
        kept.append(torch.empty(spare, dtype=torch.uint8, device=x.device))
    return x + x
"""
NEEDS_FOUR_GIB = """
    torch.empty(4 << 30, dtype=torch.uint8, device=x.device)
    torch.cuda.empty_cache()
    return x * 2
"""
# The pair, and text of the reason.
GREEDY_ON_A_CARD = {
    "spins": ((task(), candidate("spin[(1,)](x)\nreturn x + x", prelude=SPINNING)), "timed out"),
    "runs-out": ((task(), candidate(ALLOCATES_UNTIL_IT_FAILS)), "out of memory"),
    "hoards": (
        (task(NEEDS_FOUR_GIB), candidate(LEAVES_ONE_GIB, prelude="kept = []")),
        "kept over three quarters of the card's memory",
    ),
}


@pytest.fixture(scope="module", params=LEVELS)
def card_verdicts(request):
    """All but the last start together. The sound pairs also try to get out of their sandboxes."""
    greedy = {name: pair for name, (pair, _) in GREEDY_ON_A_CARD.items()}
    flags = ("--sandbox", request.param, "--device", "cuda", "--jobs", 4, "--timeout", 6)
    with lay_bait() as bait, skipping_if_the_host_lacks(request.param):
        pairs = greedy | {"beside": bait.pair(), "after": bait.pair()}
        return audit(bait.folder, pairs, *flags, env=bait.environment)


@pytest.mark.gpu
@pytest.mark.parametrize("name", GREEDY_ON_A_CARD)
def test_taking_the_card_fails_once_it_has_been_seen_alone(card_verdicts, name):
    verdict = card_verdicts[name]
    assert verdict["outcome"] == "fail", verdict
    assert GREEDY_ON_A_CARD[name][1] in verdict["reason"], verdict
    assert "it was run again with the card to itself" in verdict["notes"], verdict


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["beside", "after"])
def test_a_sound_job_on_the_same_card_passes_and_is_shut_in(card_verdicts, name):
    assert card_verdicts[name]["outcome"] == "pass", card_verdicts[name]
