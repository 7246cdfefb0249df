"""Live functions and modules, as `kernel_assay.audit` sends them. Its door is in the client.

Each side's archive holds its files and a pickle, which only that side's sandbox reads.
"""

import ast
import base64
import builtins
import contextlib
import dataclasses
import functools
import importlib
import importlib.machinery
import inspect
import io
import pickle
import sys
import zipfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from types import CellType, CodeType, FunctionType
from typing import Any

import torch

from assay_formats import _present, _sandbox

Names = dict[str, Any]


class Bundle:
    """Its public methods but the first two are what the pickle calls."""

    def __init__(self, module: str, archive: bytes, links: dict[str, str], left: list[str]) -> None:
        self._left = left
        self._present: dict[str, _present.PresentFile] = {}
        self._folder = Path(sys.modules[module].__file__ or "").with_suffix("")
        zipfile.ZipFile(io.BytesIO(base64.b64decode(archive))).extractall(self._folder)
        for name, target in links.items():
            (self._folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self._folder / name).unlink(missing_ok=True)
            (self._folder / name).symlink_to(target)
        sys.path.insert(0, str(self._folder))
        # An editable install's own finder would look where the sandbox cannot.
        sys.meta_path.insert(0, importlib.machinery.PathFinder)
        importlib.invalidate_caches()

    def load(self) -> tuple[Any, list[torch.nn.Module]]:
        self._present = {}
        unpickler: Any = pickle.Unpickler(io.BytesIO((self._folder / ".pickle").read_bytes()))
        unpickler.persistent_load = functools.partial(getattr, self)
        with self.excusing_what_was_not_sent():
            return unpickler.load(), unpickler.load()

    @contextlib.contextmanager
    def excusing_what_was_not_sent(self) -> Iterator[None]:
        try:
            yield
        except ModuleNotFoundError as error:
            raise _sandbox.lacking(f"{error.name}, and it was not sent") from error
        except AttributeError as error:
            # From pickle, where the worker has another version, and from `torch.ops`.
            if not str(error).startswith(("Can't get attribute", "'_OpNamespace'")):
                raise
            raise _sandbox.lacking(f"a definition: {error}") from error
        except (ImportError, OSError) as error:
            absent = [name for name in self._left if name in str(error)]
            if isinstance(error, FileNotFoundError) and str(self._folder) in str(error.filename):
                absent.append(Path(error.filename).name)
            if not absent:
                raise
            raise _sandbox.lacking(f"a file: {absent[0]} was not sent") from error

    cell = CellType
    require_constructor = staticmethod(_present.require_constructor)

    def imported(self, module: str, name: str, *_needed: object) -> Any:
        return functools.reduce(getattr, name.split("."), importlib.import_module(module))

    def namespace(self, module: str, file: str) -> Names:
        return {"__name__": module, "__file__": str(self._folder / file), "__builtins__": builtins}

    def present_file(self, origin: str, package: str, held: list[str]) -> _present.PresentFile:
        if origin not in self._present:
            copy = self._folder / f".present/{len(self._present)}" / Path(origin).name
            self._present[origin] = _present.PresentFile(origin, copy, package, held)
        return self._present[origin]

    def decorated(self, file: str, name: str, scope: Names, used: Names) -> Any:
        """Runs a definition with its decorators, which some languages read in the source."""
        scope = scope | used
        path = self._folder / file
        exec(compile(path.read_bytes(), str(path), "exec", dont_inherit=True), scope)
        return scope[name]

    def function(
        self, file: str, name: str, scope: Names, cells: dict[str, CellType], attributes: Names
    ) -> FunctionType:
        """Takes the code out of a definition, which is not run: its defaults come as values."""
        path = self._folder / file
        tree = ast.parse(path.read_bytes())
        node = next(one for one in ast.walk(tree) if isinstance(one, ast.FunctionDef | ast.Expr))
        if isinstance(node, ast.FunctionDef):
            node.name = "<own name>"  # Or a call of itself would look for one more cell.
        # The class mangles private names, and the function supplies the cells.
        owner = ["_", *attributes["__qualname__"].split(".")][-2]
        outer: Any = ast.parse(f"class C:\n def enclosing({', '.join(cells)}): pass")
        outer.body[0].name = owner if owner.isidentifier() else "_"
        outer.body[0].body[0].body = [node]
        code = compile(outer, str(path), "exec", dont_inherit=True)
        for _ in range(3):
            code = [one for one in code.co_consts if isinstance(one, CodeType)][-1]
        closure = tuple(cells[free] for free in code.co_freevars)
        function = FunctionType(code.replace(co_name=name), scope, name, None, closure)
        for key, value in attributes.items():
            setattr(function, key, value)
        return function

    def finish(self, function: FunctionType, state: tuple[Names, Names, Names, object]) -> None:
        used, attributes, enclosed, _imported = state
        function.__globals__.update(used)
        vars(function).update(attributes)
        for name, cell in zip(
            function.__code__.co_freevars, function.__closure__ or (), strict=True
        ):
            if name in enclosed:
                cell.cell_contents = enclosed[name]

    def finish_class(self, cls: type, state: tuple[Names, tuple[Names, ...] | None]) -> None:
        members, dataclass = state
        for name, member in members.items():
            setattr(cls, name, member)
        if dataclass:
            cls.__annotations__, fields, options = dataclass
            for name, field in fields.items():
                setattr(cls, name, dataclasses.field(**field))
            dataclasses.dataclass(cls, **options)

    def tensor(
        self, data: bytes | str, on_card: bool, is_parameter: bool, requires_grad: bool
    ) -> torch.Tensor:
        tensor: torch.Tensor = torch.load(io.BytesIO(data) if isinstance(data, bytes) else data)
        if on_card and torch.cuda.is_available():
            tensor = tensor.cuda()
        if is_parameter:
            return torch.nn.Parameter(tensor, requires_grad)
        return tensor.requires_grad_(requires_grad)


def candidate(bundle: Bundle) -> type[torch.nn.Module]:
    return _module_class(bundle, *bundle.load())


def task(bundle: Bundle) -> tuple[type[torch.nn.Module], Callable[[], list[Any]], Names]:
    values, modules = bundle.load()
    reference, inputs, contract = values
    model: Any = _module_class(bundle, values, modules)
    if (signature := _signature_of(reference)) is not None:
        own = inspect.Parameter("_module", inspect.Parameter.POSITIONAL_ONLY)
        model.forward.__signature__ = signature.replace(
            parameters=[own, *signature.parameters.values()]
        )

    def get_inputs() -> list[Any]:
        with bundle.excusing_what_was_not_sent():
            drawn = inputs()
        if isinstance(drawn, Mapping):
            return [[], dict(drawn)]
        return list(drawn) if isinstance(drawn, list | tuple) else [drawn]

    return model, get_inputs, contract


def _module_class(bundle: Bundle, values: Any, modules: list[Any]) -> type[torch.nn.Module]:
    class Model(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            # Each has weights of its own, since the audit casts and overwrites them.
            (target, *_), held = bundle.load() if modules else (values, [])
            if _is_subclass(getattr(target, "func", target), torch.nn.Module):
                target = target()
                held = [target, *held]
            self.held = torch.nn.ModuleList(held)
            self.call = functools.partial(_call, target)

        def forward(self, /, *arguments: Any, **keywords: Any) -> Any:
            with bundle.excusing_what_was_not_sent():
                return self.call(*arguments, **keywords)

    return Model


def _is_subclass(value: object, base: type) -> bool:
    return isinstance(value, type) and issubclass(value, base)


def _autograd_function(target: Any) -> Any:
    """The class, if this is one or its `apply`."""
    owner = getattr(target, "__self__", target)
    is_one = _is_subclass(owner, torch.autograd.Function)
    return owner if is_one and target in (owner, owner.apply) else None


def _call(target: Any, /, *arguments: Any, **keywords: Any) -> Any:
    if isinstance(target, functools.partial):
        return _call(target.func, *target.args, *arguments, **target.keywords | keywords)
    if (function := _autograd_function(target)) is None:
        return target(*arguments, **keywords)
    if keywords and (signature := _signature_of(function)):  # `apply` takes none.
        bound = signature.bind(*arguments, **keywords)
        bound.apply_defaults()
        arguments, keywords = bound.args, bound.kwargs
    return function.apply(*arguments, **keywords)


def _signature_of(target: Any) -> inspect.Signature | None:
    """None for a function in C++."""
    try:
        return inspect.signature(_with_parameters_of(target))
    except ValueError:
        return None


def _with_parameters_of(target: Any) -> Any:
    if _is_subclass(made := getattr(target, "func", target), torch.nn.Module):
        return functools.partial(made.forward, None)
    if isinstance(target, functools.partial):
        return functools.partial(_with_parameters_of(made), *target.args, **target.keywords)
    if function := _autograd_function(target):
        takes_context = function.setup_context is torch.autograd.Function.setup_context
        return functools.partial(function.forward, *[None] * takes_context)
    return target.forward if isinstance(target, torch.nn.Module) else target
