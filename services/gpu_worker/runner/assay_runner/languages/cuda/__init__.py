"""CUDA C++, as an extension that Python builds or as a whole file. It needs a GPU and nvcc."""

import os
from typing import Any

import torch

from assay_runner.languages import Language
from assay_runner.languages.cuda import extensions, whole_file


class Cuda(Language):
    def install(self) -> None:
        extensions.install()

    def open(self, on_gpu: bool, timed: bool) -> None:
        if on_gpu:
            os.environ["TORCH_CUDA_ARCH_LIST"] = "{}.{}".format(*torch.cuda.get_device_capability())

    def as_python(self, candidate: str, reference: str, name: str, task: Any) -> str:
        return whole_file.as_python(candidate, reference, name, task)
