"""One rank of a context-parallel group: ranks.py FOLDER RANK RANKS MACHINE BUILT."""

import dataclasses
import sys
from pathlib import Path

import pytest
import torch
from fla.ops.cp import build_cp_context
from torch import distributed

import assay_gdn
from assay_gdn_check import cases
from machines import Machine, new_tensors_hold_nan


def own_results(case, layout, rank, ranks):
    """With the numbers of this rank's tokens."""
    parts = torch.arange(case.d_o.shape[1]).chunk(ranks if layout == "contiguous" else 2 * ranks)
    own = parts[rank] if layout == "contiguous" else torch.cat([parts[rank], parts[-1 - rank]])
    context = build_cp_context(case.cu_seqlens, distributed.group.WORLD, layout=layout)
    inputs = {name: x[:, own] for name, x in case.inputs.items()}
    function = getattr(assay_gdn, cases.MEMBERS[case.member].function)
    with new_tensors_hold_nan():
        return own, dataclasses.replace(case, inputs=inputs, d_o=case.d_o[:, own]).results(
            lambda case: function(**case.inputs, cp_context=context, use_qk_l2norm_in_kernel=True)
        )


if __name__ == "__main__":
    folder, rank, ranks = Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])
    torch.set_num_threads(1)
    Machine(sys.argv[4], Path(sys.argv[5])).take_over(pytest.MonkeyPatch())
    distributed.init_process_group("gloo", (folder / "store").as_uri(), rank=rank, world_size=ranks)
    work = torch.load(folder / "cases", weights_only=False)
    torch.save([own_results(*each, rank, ranks) for each in work], folder / str(rank))
    distributed.destroy_process_group()
