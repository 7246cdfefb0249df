"""Triton: autotuners are pinned, and without a GPU kernels run in its interpreter."""

from assay_runner.cpu import interpreter
from assay_runner.languages import Language
from assay_runner.languages.triton import cache, hooks, launcher


class Triton(Language):
    name = "triton"

    def install(self) -> None:
        cache.install()
        hooks.install()

    def open(self, on_gpu: bool, timed: bool) -> None:
        if not on_gpu:
            interpreter.install()
        elif timed:
            hooks.tune_for_speed()
        else:
            launcher.install()
            hooks.compile_side_by_side()

    def forget_tuning(self) -> None:
        hooks.forget_choices()

    def ptx_of(self, function: int, symbol: str) -> list[str]:
        return [kernel.asm["ptx"] for kernel in hooks.launched if kernel.function == function]
