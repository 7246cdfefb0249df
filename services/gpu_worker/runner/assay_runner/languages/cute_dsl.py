"""CuTe DSL compiles in the process, with no nvcc."""

import re

from assay_runner import observation
from assay_runner.languages import Language


class CuteDsl(Language):
    name = "cute_dsl"
    module = "cutlass"
    package = "nvidia-cutlass-dsl[cu13]"
    needs_gpu = True

    def hook(self) -> None:
        observation.count_as_compiling("cutlass.base_dsl.dsl", "BaseDSL.compile_and_cache")

    def compiles_each_shape(self, code: str) -> bool:
        """A tensor from DLPack has a static layout unless it is marked otherwise."""
        return "from_dlpack" in code and not re.search(r"\bmark_\w+_dynamic\b", code)
