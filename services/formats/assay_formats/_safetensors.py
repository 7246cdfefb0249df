"""Carries tensors from safetensors files in a pair's text."""

import base64
import json
import math
import os
import zlib
from pathlib import Path

from assay_formats._door import InputError, Node

# By PyTorch's name: the format's own, and the bytes of an element.
DTYPES = {
    "float64": ("F64", 8),
    "float32": ("F32", 4),
    "float16": ("F16", 2),
    "bfloat16": ("BF16", 2),
    "float8_e4m3fn": ("F8_E4M3", 1),
    "float8_e5m2": ("F8_E5M2", 1),
    "float4_e2m1fn_x2": ("F4", 1),
    "int64": ("I64", 8),
    "int32": ("I32", 4),
    "int16": ("I16", 2),
    "int8": ("I8", 1),
    "bool": ("BOOL", 1),
}
# Of the 4 MiB that a reference's text may have.
_ROOM_FOR_TENSORS = 3 << 20


class Carrier:
    """Packs tensors from safetensors files as text, while there is room for them in the pair."""

    def __init__(self, folder: Path) -> None:
        named = os.environ.get("FLASHINFER_TRACE_DIR", ".")
        self._roots = [folder, Path(named), Path(), *folder.resolve().parents]
        self._room = _ROOM_FOR_TENSORS

    def take(self, given: Node, dtype: str, shape: list[int]) -> str:
        """Raises FileNotFoundError if the tensor cannot be had."""
        named, key = Path(given["path"].of(str)), given["tensor_key"].of(str)
        # A data set may be kept without the folders above it.
        tails = (Path(*named.parts[start:]) for start in range(len(named.parts)))
        places = (root / tail for tail in tails for root in self._roots)
        path = next(filter(os.path.isfile, places), None)
        if path is None:
            raise FileNotFoundError(f"the file {named} was not found")
        code, item_bytes = DTYPES[dtype]
        size = math.prod(shape) * item_bytes
        with path.open("rb") as file:
            start = file.read(8)
            if start == b"version ":
                raise FileNotFoundError(
                    f"the file {named} is a Git LFS pointer; run `git lfs pull`"
                )
            try:
                length = min(int.from_bytes(start, "little"), _ROOM_FOR_TENSORS)
                stored = Node(json.loads(file.read(length)), path)[key]
            except (ValueError, RecursionError):
                raise InputError(f"{path}: not a safetensors file") from None
            wanted = [*shape[:-1], shape[-1] * 2] if code == "F4" and shape else shape
            if (stored["dtype"].value, stored["shape"].value) != (code, wanted):
                stored.refuse(f"must be {code} of shape {wanted} for {given.file}")
            offsets = [offset.size() for offset in stored["data_offsets"]]
            if not offsets or file.tell() + offsets[0] + size > path.stat().st_size:
                stored.refuse("lies past the end of the file")
            file.seek(offsets[0], os.SEEK_CUR)
            # A larger one would be slow to pack, and very seldom fit.
            if size <= 8 * self._room:
                packed = base64.b64encode(zlib.compress(file.read(size))).decode()
                if len(packed) <= self._room:
                    self._room -= len(packed)
                    return packed
        raise FileNotFoundError(f"{key} in the file {named} is too large to send with the task")


def unpacked(text: str) -> bytearray:
    return bytearray(zlib.decompress(base64.b64decode(text)))
