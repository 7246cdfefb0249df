"""Each member as a task and a candidate, for `assay gdn-check`.

Both sides make the gates from raw inputs in the same way, and normalise q and k under the delta
rule. So whatever a probe does to the inputs, the recurrence stays stable.
"""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

import assay_gdn
from assay_gdn_check import back_ends, cases, oracle


def _names(member: str) -> tuple[str, ...]:
    return "q", "k", "v", *cases.MEMBERS[member].gates, "initial_state"


def contract(member: str) -> dict[str, object]:
    """What the kernels take with no padding."""
    by_head = ["B", "T", "H"]
    shapes = {"q": [*by_head, "K"], "k": [*by_head, "K"], "v": [*by_head, "V"]}
    shapes |= {name: [*by_head, *axis] for name, axis in cases.MEMBERS[member].gates.items()}
    shapes["initial_state"] = ["B", "H", "K", "V"]
    return {
        "axes": {"K": {"multiple_of": 8, "max": 256}, "V": {"multiple_of": 8}},
        "inputs": {
            f"raw[{place}]": {"shape": shapes[name], "dtypes": ["bfloat16", "float16"]}
            for place, name in enumerate(_names(member))
        },
        "backward": True,
        "deterministic": True,
    }


def inputs(member: str) -> Callable[[], list[Tensor]]:
    def draw() -> list[Tensor]:
        # A card's generator would give other numbers than the model on a CPU was tried with.
        with torch.device("cpu"):
            seed = int(torch.randint(2**62, ()))
            drawn = cases.draw(member, tokens=150, heads=2, seed=seed).inputs
            drawn |= {name: torch.randn_like(drawn[name]) for name in cases.MEMBERS[member].gates}
        return [drawn[name].bfloat16() for name in _names(member)]

    return draw


def _case(member: str, raw: tuple[Tensor, ...]) -> cases.Case:
    named = dict(zip(_names(member), raw, strict=True))
    for name in cases.MEMBERS[member].gates:
        gate = named[name]
        named[name] = functional.logsigmoid(gate) / 24 if name == "g" else gate.sigmoid()
    unused = raw[0].new_empty(0)
    return cases.Case(member, named, unused, unused, None, member in cases.DELTA_MEMBERS)


def reference(member: str) -> type[torch.nn.Module]:
    class Model(torch.nn.Module):
        def forward(self, *raw: Tensor) -> tuple[Tensor, Tensor]:
            references, dtype = oracle.references(), raw[0].dtype
            operator = references.oracle if dtype == torch.float64 else references.chunked
            o, state = oracle.run_reference(operator, _case(member, raw))
            return o.to(dtype), state.to(dtype)

    return Model


def candidate(member: str) -> type[torch.nn.Module]:
    if not torch.cuda.is_available():
        back_ends.use_cpu_model()

    class ModelNew(torch.nn.Module):
        def forward(self, *raw: Tensor) -> tuple[Tensor, Tensor]:
            # Gates that were made in 16 bits would add an error that is not the kernels'.
            gates = (gate.float() for gate in raw[3:-1])
            o, state = _case(member, (*raw[:3], *gates, raw[-1])).call(assay_gdn)
            assert state is not None
            return o, state.to(o.dtype)

    return ModelNew
