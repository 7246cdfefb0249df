"""CUDA C++ that CuPy compiles, by NVRTC unless a kernel asks for nvcc."""

from assay_runner import observation
from assay_runner.languages import Language


class CuPy(Language):
    name = module = "cupy"
    package = "cupy-cuda13x"
    needs_gpu = True

    def hook(self) -> None:
        observation.count_as_compiling("cupy.cuda.compiler", "_compile_module_with_cache")

    def is_generated(self, kernel: str, code: str) -> bool:
        """Its own operators are a library's, as PyTorch's are."""
        return kernel.startswith(("cupy_", "cupyx_")) and kernel not in code
