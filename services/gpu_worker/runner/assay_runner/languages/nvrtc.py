"""CUDA C++ that NVRTC compiles in the process, through NVIDIA's bindings or PyTorch's."""

from typing import Any

import torch

from assay_runner import observation
from assay_runner.languages import Language
from assay_runner.languages.cuda import extensions


class Nvrtc(Language):
    name = "nvrtc"
    module = "cuda.bindings.nvrtc"
    package = "cuda-bindings"
    needs_gpu = True

    def install(self) -> None:
        # PyTorch's looks for the toolkit's headers.
        cuda: Any = torch.cuda
        cuda._compile_kernel = extensions.where_possible(cuda._compile_kernel)

    def hook(self) -> None:
        observation.count_as_compiling(self.module, "nvrtcCompileProgram")
