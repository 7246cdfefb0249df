"""Serves requests for `cuda` with the CPU.

Submitted code is told that its tensors are on a GPU. PyTorch's own code is told the truth, since
it picks its kernels by the answer.
"""

import contextlib
import functools
import re
import sys
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import torch
from torch.overrides import TorchFunctionMode

from assay_runner import observation, source

_CARD = torch.device("cuda", 0)
# A module's file, or one in the folder where assay_formats puts its others.
_SUBMITTED = re.compile(rf"/({source.TASK}|{source.CANDIDATE})(/|\.py$)")


class _Properties:
    """Of the card that Triton's front end compiles for, but with few multiprocessors."""

    name = "CPU"
    major, minor = 9, 0
    multi_processor_count = 4
    warp_size = 32
    shared_memory_per_block = 48 << 10
    shared_memory_per_block_optin = 227 << 10

    def __getattr__(self, name: str) -> NoReturn:
        observation.give_up(f"torch.cuda's {name} of a device needs a GPU")


PROPERTIES = _Properties()


def serve_with_cpu() -> None:
    tensor: Any = torch.Tensor
    for name, pretended in (("is_cuda", True), ("is_cpu", False)):
        honest = getattr(torch._C.TensorBase, name).__get__
        setattr(tensor, name, property(_pretending(honest, pretended)))
    # Inside a custom operator nothing serves a request for `cuda`, so it must not be invited.
    honest = vars(torch._C.TensorBase)["device"].__get__
    tensor.device = property(_pretending(honest, _CARD, torch._C._is_torch_function_mode_enabled))
    tensor.get_device = _pretending(torch._C.TensorBase.get_device, 0)
    tensor.cuda = lambda self, *_args, **_kwargs: self
    tensor.pin_memory = lambda self, *_args, **_kwargs: self

    cuda: Any = torch.cuda
    cuda.is_available = _pretending(lambda: False, True)
    cuda.device_count = _pretending(lambda: 0, 1)
    cuda.current_device = lambda: 0
    # Dynamo fails to import if one object stands for two of them.
    for name in ("synchronize", "set_device", "empty_cache"):
        setattr(cuda, name, lambda *_args, **_kwargs: None)
    for name in ("device", "device_of"):
        setattr(cuda, name, type(name, (contextlib.nullcontext,), {}))
    for name, fact in (
        ("get_device_properties", PROPERTIES),
        ("get_device_name", PROPERTIES.name),
        ("get_device_capability", (PROPERTIES.major, PROPERTIES.minor)),
    ):
        setattr(cuda, name, _pretending(getattr(cuda, name), fact))
    # Whatever else needs the driver goes through one of these.
    cuda._lazy_init = _needing_gpu("this use of torch.cuda")
    for name in ("Stream", "Event", "CUDAGraph"):
        setattr(getattr(cuda, name), "__new__", _needing_gpu(f"torch.cuda.{name}"))  # noqa: B010
    cuda.jiterator._JittedFunction.__call__ = _needing_gpu("torch.cuda.jiterator")
    setattr(torch, "compile", _compile)  # noqa: B010
    setattr(torch, "Generator", _CpuGenerators("Generator", (), {}))  # noqa: B010

    _CpuForCuda().__enter__()  # type: ignore[no-untyped-call]


def _pretending(
    honest: Callable[..., Any], pretended: object, when: Callable[[], bool] = lambda: True
) -> Callable[..., Any]:
    def answer(*args: Any, **kwargs: Any) -> Any:
        asker = sys._getframe(1).f_globals.get("__file__")
        return pretended if _SUBMITTED.search(str(asker)) and when() else honest(*args, **kwargs)

    return answer


def _needing_gpu(feature: str) -> Callable[..., NoReturn]:
    def refuse(*_args: Any, **_kwargs: Any) -> NoReturn:
        observation.give_up(f"{feature} needs a GPU")

    return refuse


def _compile(target: Any = None, **_options: Any) -> Any:
    """A library may decorate functions that the kernel never calls."""
    refuse = _needing_gpu("torch.compile")
    if isinstance(target, torch.nn.Module):
        refuse()
    return _compile if target is None else functools.wraps(target)(refuse)


def _on_cpu(value: object) -> object:
    if isinstance(value, torch.device | str) and str(value).partition(":")[0] == "cuda":
        return torch.device("cpu")
    return value


class _CpuGenerators(type):
    """No function mode sees a generator being made."""

    def __call__(cls, device: object = None) -> Any:
        return torch._C.Generator("cpu")

    def __instancecheck__(cls, value: object) -> bool:
        return isinstance(value, torch._C.Generator)


class _CpuForCuda(TorchFunctionMode):
    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: object,
        args: Sequence[Any] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        kwargs = dict(kwargs or {})
        if func is torch.device:
            return func(*args, **kwargs)
        if "device" in kwargs:
            kwargs["device"] = (
                "cpu" if isinstance(kwargs["device"], int) else _on_cpu(kwargs["device"])
            )
        kwargs.pop("pin_memory", None)
        return func(*map(_on_cpu, args), **kwargs)
