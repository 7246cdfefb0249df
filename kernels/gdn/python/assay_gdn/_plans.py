"""What follows from a call's shapes: its settings, and where the kernels' own arrays lie."""

from typing import Any, NamedTuple

import torch

from assay_gdn import _library
from assay_gdn._inputs import Inputs, tiles_for
from assay_gdn._library import CHUNK, FACTORS, MOST_KEY_CHANNELS, PART_CHANNELS, TOKEN_VALUES

# In chunks. Shorter spans would not repay the launches of their summaries.
LEAST_SPAN = 8
# Their chain is serial.
MOST_SPANS = 32
# The kernels count in 32 bits.
_MOST = 2**30
_ALIGNMENT = 256
_MOST_PLANS = 1024


class Buffer(NamedTuple):
    """Many arrays in one allocation, since each allocation costs microseconds."""

    size: int
    starts: dict[str, int]

    @classmethod
    def of(cls, **sizes: int) -> "Buffer":
        """In bytes. An array of none is left out, and so is null."""
        size, starts = 0, {}
        for name, own in sizes.items():
            if isinstance(own, torch.SymInt) or own:
                starts[name] = size
                size += (own + _ALIGNMENT - 1) // _ALIGNMENT * _ALIGNMENT
        return cls(size, starts)


class Plan(NamedTuple):
    """The names are those of src/problem.h."""

    settings: dict[str, Any]
    # If no backward will follow, and if one may.
    saved: tuple[Buffer, Buffer]
    # Of the forward, and of the backward.
    scratch: tuple[Buffer, Buffer]


def spans_for(inputs: Inputs) -> int:
    """As many as fill the card. Two would gain nothing, as summaries take a pass of their own."""
    sequences, heads, _, values = inputs.state_shape
    sequences = torch.sym_max(sequences, 1)
    room = _library.multiprocessors(inputs.q.device) // (sequences * heads * tiles_for(values))
    chunks = tiles_for(inputs.q.shape[0] * inputs.q.shape[1] // sequences)
    spans: int = torch.sym_min(torch.sym_min(room, chunks // LEAST_SPAN), MOST_SPANS)
    return spans if spans >= 3 else 1


def new_plan(inputs: Inputs) -> Plan:
    """Sizes may be symbolic. Raises ValueError for inputs that the kernels could misread."""
    inputs.check()
    batch, length, key_heads, keys = inputs.q.shape
    sequences, heads, _, values = inputs.state_shape
    delta, is_half = inputs.b is not None, inputs.q.dtype == torch.float16
    spans, width = spans_for(inputs), tiles_for(keys) * CHUNK
    if keys > PART_CHANNELS:
        spans, width = 1, MOST_KEY_CHANNELS
    settings = {
        "tokens": batch * length,
        "sequences": sequences,
        "slots": inputs.slots,
        "length": length,
        "key_heads": key_heads,
        "value_heads": heads,
        "group": heads // key_heads,
        "key_dim": keys,
        "value_dim": values,
        "spans": spans,
        "multiprocessors": _library.multiprocessors(inputs.q.device),
        "device": inputs.q.get_device(),
        "is_half": is_half,
        "channel_decay": inputs.channel_decay,
        "channel_gates": inputs.w is not None,
    }

    chunks, rows, scans = inputs.slots * heads, batch * length * heads, sequences * heads
    if (
        batch * length > _MOST
        or max(chunks, scans) > _MOST
        or CHUNK * heads * max(width, values) > _MOST
    ):
        raise ValueError("there are over 2^30 tokens, or chunks times heads")
    square = 2 * chunks * CHUNK * CHUNK
    states = square * tiles_for(width) * tiles_for(values)
    transition = 4 * width * (2 * width if delta else 1)
    always = {
        "factors": 4 * chunks * FACTORS,
        "scores": square,
        "inverses": square if delta else 0,
        "operands": square * tiles_for(width) * (2 + delta) if inputs.channel_decay else 0,
        "transitions": scans * (spans - 2) * transition if spans > 1 else 0,
    }
    saved = Buffer.of(
        **always,
        token_values=4 * chunks * TOKEN_VALUES,
        states=states,
        u=square * tiles_for(values) if delta else 0,
    )
    summaries = 4 * scans * (spans - 1) * values * width
    parts = 2 * rows * keys if inputs.channel_decay and heads != key_heads else 0
    backward = Buffer.of(
        summaries=summaries,
        d_states=states,
        d_q_parts=parts,
        d_k_parts=parts,
        peaks=4 * chunks if is_half else 0,
        loss_scales=4 * scans if is_half else 0,
    )
    return Plan(settings, (Buffer.of(**always), saved), (Buffer.of(summaries=summaries), backward))


KNOWN: dict[tuple[object, ...], tuple[Plan, bytes]] = {}


def plan_for(inputs: Inputs) -> tuple[Plan, _library.Problem]:
    """With a new problem that has its settings."""
    key = tuple([None if x is None else (x.shape, x.dtype, x.device) for x in inputs])
    if (known := KNOWN.get(key)) is None:
        if len(KNOWN) >= _MOST_PLANS:
            KNOWN.clear()
        plan = new_plan(inputs)
        known = KNOWN[key] = plan, bytes(_library.Problem(**plan.settings))
    return known[0], _library.Problem.from_buffer_copy(known[1])
