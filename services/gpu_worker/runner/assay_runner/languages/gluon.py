"""Gluon is compiled and launched by Triton, but has no interpreter."""

import importlib

from assay_runner.languages import Language


class Gluon(Language):
    name = "gluon"
    needs_gpu = True

    def install(self) -> None:
        # Triton imports it in every job's first launch.
        importlib.import_module("triton.experimental.gluon.nvidia.hopper")
