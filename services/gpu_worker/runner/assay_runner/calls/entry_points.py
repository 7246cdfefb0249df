"""Finds the class or function that a task or a candidate is called through."""

import inspect
from collections.abc import Callable
from types import ModuleType
from typing import Any

import torch

# What a generated file holds beside its kernel.
_SCAFFOLDING = ("_", "get_inputs", "get_init_inputs", "main", "test", "bench")


def member(module: ModuleType, name: str) -> Any:
    if not hasattr(module, name):
        raise NameError(f"the code defines no {name}")
    return getattr(module, name)


def task_class_in(module: ModuleType, named: str) -> str:
    own = _own_modules(module)
    name = named or (own[0] if len(own) == 1 and not hasattr(module, "Model") else "Model")
    member(module, name)
    return name


def usual_names(named: str, task_class: str) -> list[str]:
    """The candidate's possible names, likeliest first."""
    return [named] if named else [f"{task_class}New", "ModelNew", task_class, "Model"]


def candidate_in(module: ModuleType, named: str, task_class: str) -> str:
    names = usual_names(named, task_class)
    if not named and not _own_modules(module) and len(roots := _root_functions(module)) == 1:
        names.append(roots[0])
    name = next((name for name in names if hasattr(module, name)), names[0])
    member(module, name)
    return name


def constructor_of(module: ModuleType, name: str) -> Callable[..., Any]:
    """A bare function stands for a module without weights. One that gives a module is a factory."""
    entry: Callable[..., Any] = member(module, name)
    if inspect.isfunction(entry) and not name.endswith("New") and not name[0].isupper():
        return lambda *_arguments, **_keywords: _BareFunction(entry)
    return entry


class _BareFunction(torch.nn.Module):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__()
        self.forward = function


def _own_modules(module: ModuleType) -> list[str]:
    return [
        name
        for name, value in vars(module).items()
        if isinstance(value, type)
        and issubclass(value, torch.nn.Module)
        and value.__module__ == module.__name__
    ]


def _root_functions(module: ModuleType) -> list[str]:
    """Those that no other function of the file calls."""
    functions = {
        name: value
        for name, value in vars(module).items()
        if inspect.isfunction(value)
        and value.__module__ == module.__name__
        and not name.startswith(_SCAFFOLDING)
    }
    used = {
        name for value in functions.values() for name in inspect.unwrap(value).__code__.co_names
    }
    return [name for name in functions if name not in used]
