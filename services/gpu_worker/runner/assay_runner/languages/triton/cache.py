"""Spares Triton's cache the work that a shared, lasting one needs. Each job has its own."""

import os
import uuid
from pathlib import Path

import triton
from triton.runtime import cache


def install() -> None:
    cache.triton_key = lambda: triton.__version__  # Triton would hash the whole compiler.
    triton.knobs.cache.manager_class = _JobCache


class _JobCache(cache.FileCacheManager):  # type: ignore[misc]
    def put(self, data: object, filename: str, binary: bool = True) -> str:
        """Triton makes and removes a folder for each file."""
        path = Path(self.cache_dir, filename)
        # A process that is killed here must leave its successor no half of a file.
        partial = path.with_name(uuid.uuid4().hex)
        partial.write_bytes(data if isinstance(data, bytes) else str(data).encode())
        os.replace(partial, path)
        return str(path)
