"""Helion writes Triton, so its kernels are launched, watched and interpreted as Triton's are."""

import importlib
import os
import weakref
from typing import Any

from assay_runner import observation
from assay_runner.languages import Language

_KERNELS = "helion.runtime.kernel"


class Helion(Language):
    name = module = package = "helion"

    def __init__(self) -> None:
        self._timed = False
        self._tuned: weakref.WeakSet[Any] = weakref.WeakSet()

    def open(self, on_gpu: bool, timed: bool) -> None:
        self._timed = timed
        # A kernel with no config would search for one for some ten minutes, at each shape.
        os.environ["HELION_AUTOTUNE_EFFORT"] = "none"

    def hook(self) -> None:
        observation.count_as_compiling(_KERNELS, "BoundKernel.__init__", "BoundKernel.set_config")
        if not self._timed:
            bound_kernel = importlib.import_module(_KERNELS).BoundKernel
            bound_kernel.autotune = lambda bound, *_args, **_kwargs: self._pin(bound)

    def compiles_each_shape(self, code: str) -> bool:
        return "static_shapes=False" not in code

    def forget_tuning(self) -> None:
        for kernel in self._tuned:
            kernel.reset()

    def _pin(self, bound: Any) -> Any:
        """Takes the config that the call asks for, with no timing."""
        configs = bound.kernel.configs or [bound.config_spec.default_config()]
        seen = observation.current()
        config = configs[seen.tuning_index % len(configs)]
        if len(configs) > 1:
            self._tuned.add(bound.kernel)
            seen.tunings = max(seen.tunings, len(configs))
            seen.configurations[bound.kernel.name] = repr(config)
        bound.set_config(config)
        return config
