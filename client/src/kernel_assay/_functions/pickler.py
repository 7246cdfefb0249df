"""Pickles what a sandbox can import by its name, and all else with its source."""

import collections
import contextlib
import dataclasses
import enum
import functools
import importlib
import inspect
import io
import linecache
import os
import pickle
import sys
import tempfile
from pathlib import Path
from types import CellType, FunctionType, MemberDescriptorType, ModuleType
from typing import Any

from .._errors import InputError
from .definitions import Definition, decorated_definition_of, definition_of
from .packages import LANGUAGES, Packages, imports_in

_PROTOCOL = 4
_MOST_WEIGHT_BYTES_SENT = 1 << 14
# What making a class makes anew, and what only describes it.
_NOT_MEMBERS = {
    *("__dict__", "__weakref__", "__slots__", "_abc_impl", "_backward_cls", "__orig_bases__"),
    *("__annotations__", "__annotate_func__", "__dataclass_fields__", "__dataclass_params__"),
}

# Triton's and Helion's, a custom operator's, functools', and TileLang's three.
_WRAPPED_AS = ("fn", "_init_fn", "__wrapped__", "jit_impl", "func", "orig_func")

Reduction = tuple[Any, ...]


@dataclasses.dataclass
class InSandbox:
    """Stands for the method of that name in assay_formats/_functions.py."""

    name: str

    def __call__(self) -> None:
        """Pickle takes only what can be called."""


@dataclasses.dataclass
class Made:
    """Stands for what a call makes in the sandbox."""

    reduction: Reduction


class Pickler(pickle.Pickler):
    def __init__(self, packages: Packages) -> None:
        self._written = io.BytesIO()
        super().__init__(self._written, _PROTOCOL)
        self.packages = packages
        self.modules: list[Any] = []
        self.tensors: list[Any] = []
        self._last = ""
        self._namespaces: dict[int, Made] = {}
        self._is_importable = functools.cache(is_importable)

    def pickled(self, value: tuple[Any, ...]) -> bytes:
        """The value, and then a list of the modules with weights that it holds."""
        try:
            self.dump(value)
        except (InputError, OSError):
            raise
        except Exception as error:  # Each type refuses in its own way.
            user = f" (the last function read was {self._last})" if self._last else ""
            raise InputError(f"it uses something that cannot be sent{user}: {error}") from error
        self.dump(self.modules)
        return self._written.getvalue()

    def persistent_id(self, value: object) -> str | None:
        return value.name if isinstance(value, InSandbox) else None

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Made):
            return value.reduction
        if value is os.environ:  # It has the caller's secrets.
            return getattr, (os, "environ")
        if isinstance(value, ModuleType):
            if not self._is_importable(value.__name__):
                raise InputError(
                    f"it uses {value.__name__} as a module, but a sandbox cannot import a script, "
                    "a file of tests or one that imports kernel_assay; use its functions by name"
                )
            self.packages.add(value.__name__)
            return importlib.import_module, (value.__name__,)
        if type(value).__name__ in ("OpOverload", "OpOverloadPacket"):
            homes = _homes_of_operators(set(str(value).split(".")))
            return InSandbox("imported"), ("torch", f"ops.{value}", homes)
        if place := self._home_of(value):
            module, name = place
            self.packages.add(module)
            is_plain = isinstance(value, type | FunctionType) and value.__qualname__ == name
            if is_plain or inspect.isbuiltin(value):
                return NotImplemented
            return InSandbox("imported"), place
        return self._by_value(value)

    def _by_value(self, value: Any) -> Any:
        torch = sys.modules.get("torch")
        if _is_of_a_language(value) and isinstance(inner := innermost(value), FunctionType):
            return self._decorated(inner)
        if isinstance(value, FunctionType):
            if torch and value.__globals__.get("__name__") == "torch._dynamo.eval_frame":
                is_compiled = "get_compiler_config" in vars(value)
                again = torch.compile if is_compiled else torch.compiler.disable
                return again, (vars(value)["__wrapped__"],)
            return self._function(value)
        if isinstance(value, type):
            return NotImplemented if value.__module__ == "builtins" else _class(value)
        if isinstance(value, CellType):
            return InSandbox("cell"), ()
        if isinstance(value, staticmethod | classmethod):
            return type(value), (value.__func__,)
        if isinstance(value, property):
            return property, (value.fget, value.fset, value.fdel)
        if isinstance(value, functools.cached_property):
            return type(value), (value.func,), {"attrname": value.attrname}
        if hasattr(type(value), "cache_info"):
            return functools.cache, (value.__wrapped__,)
        if type(value).__module__.startswith("triton.") and hasattr(value, "fn"):
            return self._triton(value)
        if torch and isinstance(value, torch.Tensor):
            return self._tensor(value, torch)
        if torch and isinstance(value, torch.nn.Module):
            self.modules.append(value)
        if type(value).__name__ == "CustomOpDef":
            raise InputError(f"define {value} in a module that can be imported")
        return NotImplemented

    def _home_of(self, value: Any) -> tuple[str, str] | None:
        """The module and name of a definition, also one that a decorator has made an object of."""
        inner = value if inspect.isroutine(value) else innermost(value)
        module = getattr(inner, "__module__", None)
        if not isinstance(module, str) or not self._is_importable(module):
            return None
        for name in (getattr(inner, "__qualname__", ""), getattr(inner, "__name__", "")):
            with contextlib.suppress(AttributeError):
                if functools.reduce(getattr, name.split("."), sys.modules[module]) is value:
                    return module, name
        return None

    def _function(self, function: FunctionType, *, is_jitted: bool = False) -> Reduction:
        code, scope = function.__code__, function.__globals__
        definition = definition_of(code)
        file = self._file_for(definition, function)

        module = scope.get("__name__", "__main__")
        used = {}
        if self._is_importable(module) and vars(sys.modules[module]) is scope:
            namespace = Made((vars, (sys.modules[module],)))
        else:
            made = Made((InSandbox("namespace"), (module, file)))
            namespace = self._namespaces.setdefault(id(scope), made)
            # Only Triton reads annotations, and others may name what the sandbox lacks.
            names = definition.globals | (definition.jit_names if is_jitted else set())
            used = self._globals(scope, sorted(names & scope.keys() - {"__file__"}))
        cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
        enclosed = {}
        for name, cell in cells.items():
            with contextlib.suppress(ValueError):  # It is empty.
                enclosed[name] = cell.cell_contents
        if is_jitted and cells:  # Triton's interpreter finds only globals.
            namespace, used, cells, enclosed = Made((dict, (namespace,))), used | enclosed, {}, {}
        modules = [value for value in (used | enclosed).values() if isinstance(value, ModuleType)]
        needed = _submodules(modules, definition.attributes)
        if "ops" in definition.attributes:
            needed += _homes_of_operators(definition.attributes)
        attributes = {
            "__defaults__": function.__defaults__,
            "__kwdefaults__": function.__kwdefaults__,
            "__annotations__": function.__annotations__ if is_jitted else {},
            "__qualname__": function.__qualname__,
        }
        # These may lead back to the function, so they come once it is made.
        later = (used, vars(function), enclosed, needed)
        made_from = (file, code.co_name, namespace, cells, attributes)
        return InSandbox("function"), made_from, later, None, None, InSandbox("finish")

    def _decorated(self, function: FunctionType) -> Reduction:
        code, scope = function.__code__, function.__globals__
        definition = decorated_definition_of(code)
        file = self._file_for(definition, function)
        known = scope | dict(inspect.getclosurevars(function).nonlocals)
        names = sorted(definition.globals & known.keys() - {"__file__", code.co_name})
        used = {name: known[name] for name in names}
        modules = [value for value in used.values() if isinstance(value, ModuleType)]
        used[""] = _submodules(modules, definition.attributes)
        namespace = Made((InSandbox("namespace"), (scope.get("__name__", "__main__"), file)))
        return InSandbox("decorated"), (file, code.co_name, namespace, used)

    def _file_for(self, definition: Definition, function: FunctionType) -> str:
        self._last = function.__qualname__
        stem = Path(function.__code__.co_filename).stem
        file = f".defined/{len(self.packages.files)}/{stem}.py"
        self.packages.files[file] = definition.text.encode()
        self.packages.add_definition(definition.text, function.__globals__.get("__package__") or "")
        return file

    def _globals(self, scope: dict[str, Any], names: list[str]) -> dict[str, Any]:
        return {name: scope[name] for name in names}

    def _triton(self, kernel: Any) -> Any:
        """Its own objects hold locks and compiled code, so their decorators are applied again."""
        kind: Any = type(kernel)
        held = vars(kernel)
        if "configs" in held:
            options = {"configs": kernel.configs, "key": kernel.keys}
            options |= {name: held[name] for name in ("reset_to_zero", "restore_value")}
            hooks = ("pre_hook", "post_hook")
            options |= {name: held[name] for name in hooks if held[f"user_defined_{name}"]}
            options["prune_configs_by"] = {
                "perf_model": kernel.perf_model,
                "top_k": kernel.configs_top_k,
                "early_config_prune": kernel.early_config_prune,
            }
            return functools.partial(kind, **options), (kernel.fn, kernel.arg_names)
        if not isinstance(kernel.fn, FunctionType):
            return NotImplemented
        if "rewriter" in held:  # Under TRITON_INTERPRET.
            kind, held = sys.modules["triton"].JITFunction, kernel.kwargs
        known = ("do_not_specialize", "do_not_specialize_on_alignment", "debug", "noinline")
        options = {name: held[name] for name in known if name in held}
        function = Made(self._function(kernel.fn, is_jitted=True))
        return functools.partial(kind, **options), (function,)

    def _tensor(self, tensor: Any, torch: Any) -> Reduction:
        self.tensors.append(tensor)
        is_parameter = isinstance(tensor, torch.nn.Parameter)
        written = io.BytesIO()
        torch.save(tensor.detach().to("cpu", copy=True), written)
        data: bytes | str = written.getvalue()
        packages = self.packages
        # The candidate is given the reference's weights anyway.
        is_public = packages.is_kernel or is_parameter or self._is_buffer(tensor)
        if packages.shelf and is_public and len(data) > _MOST_WEIGHT_BYTES_SENT:
            with tempfile.NamedTemporaryFile(dir=packages.shelf, delete=False) as file:
                file.write(written.getvalue())
            data = file.name
        # Without a card, the caller had no way to put it on one.
        on_card = tensor.is_cuda or not torch.cuda.is_available()
        return InSandbox("tensor"), (data, on_card, is_parameter, tensor.requires_grad)

    def _is_buffer(self, tensor: Any) -> bool:
        return any(tensor is held for module in self.modules for held in module.buffers(False))


def innermost(value: Any) -> Any:
    """The function or class that decorators have made it of, or None."""
    while value is not None and not isinstance(value, type):
        held = getattr(value, "__dict__", {})
        inner = next((held[key] for key in _WRAPPED_AS if callable(held.get(key))), None)
        if inner is None:
            return value if inspect.isroutine(value) else None
        value = inner
    return value


def _is_of_a_language(value: Any) -> bool:
    """CuTe DSL's decorators give a function, and the others' an object."""
    is_function = isinstance(value, FunctionType)
    home = value.__globals__.get("__name__") if is_function else type(value).__module__
    return str(home).partition(".")[0] in LANGUAGES


def is_importable(name: str) -> bool:
    """To import a script or a file of tests would run it, or give the kernel all that it holds."""
    module = sys.modules.get(name)
    spec = getattr(module, "__spec__", None)
    if name == "__main__" or module is None:
        return False
    if name.partition(".")[0] in ("torch", "triton", "numpy", *sys.stdlib_module_names):
        return True
    if spec is None or name.partition(".")[0] not in sys.modules:
        return False
    # pytest also rewrites the packages that bring it a plug-in.
    is_test = "@pytest_ar" in vars(module) and "test" in name.rpartition(".")[2]
    return not is_test and "kernel_assay" not in imports_in(
        "".join(linecache.getlines(spec.origin or ""))
    )


def _submodules(modules: list[ModuleType], attributes: set[str]) -> list[ModuleType]:
    """`a.b.f()` works only once something has imported `a.b`."""
    found = []
    for module in modules:
        names = (f"{module.__name__}.{attribute}" for attribute in sorted(attributes))
        inner = [sys.modules[name] for name in names if name in sys.modules]
        inner = [one for one in inner if getattr(one, "__spec__", None) and one is not module]
        found += inner + _submodules(inner, attributes - {module.__name__.rpartition(".")[2]})
    return found


def _homes_of_operators(attributes: set[str]) -> list[Any]:
    """`torch.ops.a.b` is there only once the module that defines it has been imported."""
    defined = getattr(sys.modules.get("torch._library.custom_ops"), "OPDEFS", {})
    return [op for name, op in defined.items() if set(name.split("::")) <= attributes]


def _class(cls: Any) -> Reduction:
    members = {
        name: member
        for name, member in vars(cls).items()
        if name not in _NOT_MEMBERS
        and not isinstance(member, MemberDescriptorType)
        and not (isinstance(member, FunctionType) and _is_generated(member))
    }
    maker: Reduction = (type(cls), (cls.__name__, cls.__bases__, {}))
    if issubclass(cls, enum.Enum):
        values = {name: member.value for name, member in cls.__members__.items()}
        if _is_own(members.get("__init__"), cls):
            values["__init__"] = members["__init__"]
        mixed_in = {"type": cls.__bases__[0]} if len(cls.__bases__) > 1 else {}
        maker = (functools.partial(cls.__bases__[-1], **mixed_in), (cls.__name__, values))
    elif issubclass(cls, tuple) and "_fields" in members:
        make = functools.partial(collections.namedtuple, defaults=[*cls._field_defaults.values()])
        maker = (make, (cls.__name__, cls._fields))
    if maker[0] is not type(cls):
        members = {name: member for name, member in members.items() if _is_own(member, cls)}
    dataclass = None
    if "__dataclass_fields__" in vars(cls):
        keys = ("default", "default_factory", "init", "compare", "kw_only")
        declared = cls.__dataclass_fields__
        hints = {
            name: object if field in dataclasses.fields(cls) else dataclasses.InitVar
            for name, field in declared.items()
            if "ClassVar" not in str(field.type)
        }
        fields = {
            name: {
                key: getattr(declared[name], key)
                for key in keys
                if getattr(declared[name], key) is not dataclasses.MISSING
            }
            for name in hints
        }
        options = {
            key: getattr(cls.__dataclass_params__, key)
            for key in ("init", "eq", "order", "unsafe_hash", "frozen")
        }
        dataclass = (hints, fields, options)
    return *maker, (members, dataclass), None, None, InSandbox("finish_class")


def _is_generated(method: FunctionType) -> bool:
    inner: FunctionType = inspect.unwrap(method)
    return inner.__code__.co_filename in ("<string>", dataclasses.__file__)


def _is_own(member: object, cls: type) -> bool:
    function = getattr(member, "fget", None) or getattr(member, "__func__", member)
    return isinstance(function, FunctionType) and function.__module__ == cls.__module__
