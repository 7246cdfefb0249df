"""CUDA C++, as an extension that Python builds or as a whole file. It needs a GPU and nvcc."""

import os
from typing import Any

import torch

from assay_runner.languages import Language
from assay_runner.languages.cuda import extensions, whole_file


class Cuda(Language):
    name = "cuda"
    needs_gpu = needs_nvcc = needs_ninja = True

    def install(self) -> None:
        extensions.install()

    def open(self, on_gpu: bool, timed: bool) -> None:
        if on_gpu:
            os.environ["TORCH_CUDA_ARCH_LIST"] = "{}.{}".format(*torch.cuda.get_device_capability())
        if not timed:
            os.environ["NVCC_APPEND_FLAGS"] = "--keep"  # For ptx_of.

    def ptx_of(self, function: int, symbol: str) -> list[str]:
        files = (file for folder in extensions.folders for file in folder.glob("*.ptx"))
        texts = (file.read_text(errors="replace") for file in files)
        return [text for text in texts if f".entry {symbol}(" in text]

    def as_python(self, candidate: str, reference: str, name: str, task: Any) -> str:
        return whole_file.as_python(candidate, reference, name, task)
