"""TileLang: nvcc and a C++ compiler build each kernel, as a rule for one shape."""

import os
import re

from assay_runner import observation
from assay_runner.languages import Language


class TileLang(Language):
    name = module = package = "tilelang"
    needs_gpu = needs_nvcc = True

    def open(self, on_gpu: bool, timed: bool) -> None:
        # Its autotuner would start a compiler for each of the host's cores.
        os.environ["TILELANG_AUTO_TUNING_MAX_CPU_COUNT"] = "2"
        # Under an older PyTorch its import would build an add-on, in every job.
        os.environ["TVM_FFI_DISABLE_TORCH_C_DLPACK"] = "1"

    def hook(self) -> None:
        observation.count_as_compiling("tilelang", "JITKernel.__init__")

    def compiles_each_shape(self, code: str) -> bool:
        return not re.search(r"\bT\.(dynamic|symbolic)\b", code)
