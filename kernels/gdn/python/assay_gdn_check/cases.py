"""Inputs for each member of the family, and the call that takes them."""

import dataclasses
from collections.abc import Callable
from types import ModuleType
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional


class Member(NamedTuple):
    function: str
    # The last axis of each gate, in the order of the function's arguments. "" is none.
    gates: dict[str, str]


MEMBERS = {
    "linear": Member("chunk_linear_attn", {}),
    "ssd": Member("chunk_simple_gla", {"g": ""}),
    "gla": Member("chunk_gla", {"g": "K"}),
    "gdn": Member("chunk_gated_delta_rule", {"g": "", "beta": ""}),
    "kda": Member("chunk_kda", {"g": "K", "beta": ""}),
    "gdn2": Member("chunk_gdn2", {"g": "K", "b": "K", "w": "V"}),
}
DELTA_MEMBERS = ("gdn", "kda", "gdn2")

Run = Callable[["Case"], tuple[Tensor, Tensor | None]]


@dataclasses.dataclass
class Case:
    member: str
    # q, k, v, the gates and perhaps initial_state.
    inputs: dict[str, Tensor]
    d_o: Tensor
    d_final_state: Tensor | None
    cu_seqlens: Tensor | None
    normalize: bool

    def to(self, device: str) -> "Case":
        def moved(x: Tensor | None) -> Tensor | None:
            return None if x is None else x.to(device)

        inputs = {name: x.to(device) for name, x in self.inputs.items()}
        others = self.d_o.to(device), moved(self.d_final_state), moved(self.cu_seqlens)
        return Case(self.member, inputs, *others, self.normalize)

    def call(self, package: ModuleType) -> tuple[Tensor, Tensor | None]:
        """`package` is assay_gdn or fla.ops."""
        options: dict[str, Any] = {"cu_seqlens": self.cu_seqlens}
        if self.member == "linear":
            options["normalize"] = False
        if self.normalize:
            options["use_qk_l2norm_in_kernel"] = True
        function = getattr(package, MEMBERS[self.member].function)
        o, state = function(
            **self.inputs, output_final_state=self.d_final_state is not None, **options
        )
        return o, state

    def results(self, run: Run, dtype: torch.dtype | None = None) -> dict[str, Tensor]:
        """The outputs, and the gradient of each input as "d" and its name."""
        leaves = {name: x.detach().to(dtype).requires_grad_() for name, x in self.inputs.items()}
        o, state = run(dataclasses.replace(self, inputs=leaves))
        outputs, seeds = {"o": o}, [self.d_o.to(o.dtype)]
        if state is not None and self.d_final_state is not None:
            outputs["final_state"] = state
            seeds.append(self.d_final_state.to(state.dtype))
        gradients = torch.autograd.grad(
            list(outputs.values()), list(leaves.values()), seeds, materialize_grads=True
        )
        named = {f"d{name}": x for name, x in zip(leaves, gradients, strict=True)}
        return {name: x.detach() for name, x in (outputs | named).items()}


def draw(
    member: str,
    *,
    batch: int = 1,
    tokens: int = 130,
    heads: int = 1,
    group: int = 1,
    keys: int = 128,
    values: int = 128,
    offsets: list[int] | None = None,
    states: bool = True,
    normalize: bool = True,
    dtype: torch.dtype = torch.bfloat16,
    device: str = "cpu",
    seed: int = 0,
) -> Case:
    """Only the delta members can `normalize`. Otherwise q and k are drawn at unit length."""
    generator = torch.Generator(device).manual_seed(seed)
    by_head = batch, tokens, heads * group
    normalize = normalize and member in DELTA_MEMBERS

    def normal(*shape: int) -> Tensor:
        return torch.randn(shape, generator=generator, device=device)

    inputs = {name: normal(batch, tokens, heads, keys) for name in "qk"}
    if not normalize:
        inputs = {name: functional.normalize(x, dim=-1) for name, x in inputs.items()}
    inputs = {name: x.to(dtype) for name, x in (inputs | {"v": normal(*by_head, values)}).items()}
    for name, axis in MEMBERS[member].gates.items():
        raw = normal(*by_head, *{"": (), "K": (keys,), "V": (values,)}[axis])
        # About a tenth of the state outlasts a chunk.
        inputs[name] = functional.logsigmoid(raw) / 24 if name == "g" else raw.sigmoid().to(dtype)
    state_shape = len(offsets) - 1 if offsets else batch, heads * group, keys, values
    if states:
        inputs["initial_state"] = normal(*state_shape) / 4
    return Case(
        member,
        inputs,
        d_o=normal(*by_head, values).to(dtype),
        d_final_state=normal(*state_shape) / 16 if states else None,
        cu_seqlens=torch.tensor(offsets, device=device) if offsets else None,
        normalize=normalize,
    )
