"""Real processes that share sequences through fla's cp_context."""

import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

import assay_gdn
from assay_gdn_check import oracle
from assay_gdn_check.cases import DELTA_MEMBERS
from machines import DTYPES

BUILT = Path(assay_gdn.__file__).parent.parent
# One sequence over all ranks; some that cross a border or lie within a rank; and none that crosses.
OFFSETS = [[0, 300], [0, 20, 130, 140, 290, 300], [0, 100, 150, 200, 300]]


def run_ranks(folder, work, ranks, machine):
    torch.save(work, folder / "cases")
    paths = os.pathsep.join(map(str, (BUILT, *sys.path)))
    variables = os.environ | {"PYTHONPATH": paths, "GLOO_SOCKET_IFNAME": "lo"}
    script = [sys.executable, Path(__file__).with_name("ranks.py"), folder]
    processes = [
        subprocess.Popen([*script, str(rank), str(ranks), machine.name, BUILT], env=variables)
        for rank in range(ranks)
    ]
    try:
        assert [process.wait(600) for process in processes] == [0] * ranks
    finally:
        for process in processes:
            process.kill()
    return zip(*(torch.load(folder / str(rank)) for rank in range(ranks)), strict=True)


@pytest.mark.parametrize("ranks", [2, 3])
def test_ranks_match_the_oracle_of_the_whole_with_a_head_that_never_decays(
    any_machine, tmp_path, ranks
):
    pytest.importorskip("fla")
    work = []
    for number, member in enumerate(DELTA_MEMBERS):
        for layout in ("contiguous", "zigzag"):
            for offsets in OFFSETS:
                sizes = {"tokens": 300, "group": 2, "keys": (128, 60, 136)[number], "values": 20}
                dtype = DTYPES[len(work) % 2]
                case = any_machine.draw(member, offsets=offsets, states=False, dtype=dtype, **sizes)
                case.inputs["g"][:, :, 0] = 0
                work.append((case, layout))

    for (case, layout), of_ranks in zip(
        work, run_ranks(tmp_path, work, ranks, any_machine), strict=True
    ):
        order = torch.cat([tokens for tokens, _ in of_ranks]).argsort()
        expected = oracle.truth(case)
        joined = {n: torch.cat([own[n] for _, own in of_ranks], 1)[:, order] for n in expected}
        errors = oracle.errors(joined, expected)
        assert max(errors.values()) <= oracle.LIMITS[case.d_o.dtype], (case.member, layout, errors)


def test_states_and_graphs_are_refused(any_machine):
    inputs = any_machine.draw("gdn", offsets=[0, 130]).inputs
    context = SimpleNamespace(cu_seqlens=inputs["g"].new_tensor([0, 130]).long())
    with pytest.raises(ValueError, match="no initial_state or final state"):
        assay_gdn.chunk_gdn(**inputs, cp_context=context)
    context.pre_num_ranks_dev = torch.zeros(1)
    with pytest.raises(NotImplementedError, match="for CUDA graphs"):
        assay_gdn.chunk_gdn(**inputs | {"initial_state": None}, cp_context=context)
