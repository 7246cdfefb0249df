"""What the kernels accept, and the sizes that follow from it."""

from typing import NamedTuple

import torch

from assay_gdn._library import CHUNK, MOST_KEY_CHANNELS, PART_CHANNELS

PIECE = 8


def tiles_for(count: int) -> int:
    return (count + CHUNK - 1) // CHUNK


class Inputs(NamedTuple):
    q: torch.Tensor
    k: torch.Tensor
    v: torch.Tensor
    g: torch.Tensor | None
    # Beta, unless `w` is given.
    b: torch.Tensor | None
    w: torch.Tensor | None
    initial_state: torch.Tensor | None
    offsets: torch.Tensor | None

    @property
    def channel_decay(self) -> bool:
        return self.g is not None and self.g.ndim == 4

    @property
    def sequences(self) -> int:
        return self.q.shape[0] if self.offsets is None else self.offsets.shape[0] - 1

    @property
    def slots(self) -> int:
        """See src/chunk/place.cuh."""
        batch, length = self.q.shape[:2]
        if self.offsets is None:
            return batch * tiles_for(length)
        return length // CHUNK + self.sequences

    @property
    def state_shape(self) -> tuple[int, ...]:
        return self.sequences, self.v.shape[2], self.q.shape[3], self.v.shape[3]

    @property
    def most_keys(self) -> int:
        return PART_CHANNELS if self.b is None else MOST_KEY_CHANNELS

    @property
    def fits_the_kernels(self) -> bool:
        keys, values = self.q.shape[3], self.v.shape[3]
        return keys % PIECE == values % PIECE == 0 and keys <= self.most_keys

    def check(self) -> None:
        """Raises ValueError for anything that the kernels could misread."""
        self.check_shapes()
        if not self.fits_the_kernels:
            raise ValueError(
                f"K and V must be multiples of {PIECE}, and K at most {self.most_keys}"
            )

    def check_shapes(self) -> None:
        """All but what padding and splitting the channels can mend."""
        for name, tensor in zip(self._fields, self, strict=True):
            if tensor is not None and tensor.device != self.q.device:
                name = "cu_seqlens" if name == "offsets" else name
                raise ValueError(f"{name} is on {tensor.device}, and q on {self.q.device}")
        self._check_queries_keys_and_values()
        self._check_gates()
        if self.offsets is not None:
            _require_dtype("cu_seqlens", self.offsets, torch.int32, torch.int64)
            if self.offsets.ndim != 1 or self.offsets.shape[0] < 2:
                raise ValueError("cu_seqlens must be a vector of at least two offsets")
            if self.q.shape[0] != 1:
                raise ValueError(f"with cu_seqlens the batch size must be 1, not {self.q.shape[0]}")
        if self.initial_state is not None:
            require_shape("initial_state", self.initial_state, self.state_shape)
            _require_dtype("initial_state", self.initial_state, torch.float32)

    def _check_queries_keys_and_values(self) -> None:
        q, k, v = self[:3]
        for name, tensor in (("q", q), ("v", v)):
            if tensor.ndim != 4:
                raise ValueError(f"{name} must be [B, T, H, channels], not {list(tensor.shape)}")
        _require_dtype("q", q, torch.bfloat16, torch.float16)
        _require_dtype("k", k, q.dtype)
        _require_dtype("v", v, q.dtype)
        require_shape("k", k, q.shape)
        require_shape("v", v, (*q.shape[:2], *v.shape[2:]))
        if q.shape[2] == 0 or v.shape[2] == 0 or v.shape[2] % q.shape[2]:
            raise ValueError(f"v's {v.shape[2]} heads are no multiple of q's {q.shape[2]}")
        if q.shape[3] == 0 or v.shape[3] == 0:
            raise ValueError("K and V must be at least 1")
        if self.b is not None and q.shape[3] > MOST_KEY_CHANNELS:
            raise ValueError(f"the delta rule takes K up to {MOST_KEY_CHANNELS}, not {q.shape[3]}")

    def _check_gates(self) -> None:
        by_head = self.v.shape[:3]
        by_key_channel = (*by_head, self.q.shape[3])
        if self.g is not None:
            require_shape("g", self.g, by_key_channel if self.channel_decay else by_head)
            _require_dtype("g", self.g, torch.float32, self.q.dtype)
        if self.w is not None:
            if self.b is None or not self.channel_decay:
                raise ValueError("w needs b, and one g for each key channel")
            require_shape("b", self.b, by_key_channel)
            require_shape("w", self.w, self.v.shape)
            _require_dtype("b", self.b, self.q.dtype)
            _require_dtype("w", self.w, self.q.dtype)
        elif self.b is not None:
            require_shape("beta", self.b, by_head)
            _require_dtype("beta", self.b, torch.float32, self.q.dtype)


def require_shape(name: str, tensor: torch.Tensor, shape: tuple[int, ...]) -> None:
    if tensor.shape != shape:
        raise ValueError(f"{name} must have the shape {list(shape)}, not {list(tensor.shape)}")


def _require_dtype(name: str, tensor: torch.Tensor, *dtypes: torch.dtype) -> None:
    if tensor.dtype not in dtypes:
        raise ValueError(f"{name} must be {' or '.join(map(str, dtypes))}, not {tensor.dtype}")
