"""Pickles a kernel for a replay script, which is to read its source as it is then."""

import inspect
import operator
import os
import sys
from collections.abc import ValuesView
from types import FunctionType
from typing import Any

from .definitions import statement_around
from .packages import InPlace
from .pickler import InSandbox, Made, Pickler, Reduction, innermost

Scope = dict[str, Any]


def _has_editable_constructor(cls: type) -> bool:
    """Other classes are PyTorch's, or travel as copies."""
    code = getattr(vars(cls).get("__init__"), "__code__", None)
    file = getattr(sys.modules.get(cls.__module__), "__file__", None)
    is_own = cls.__qualname__ == cls.__name__ and not cls.__module__.startswith("torch.")
    return is_own and code is not None and code.co_filename == file


class PresentPickler(Pickler):
    """Names what a script or a file of tests defines, for assay_formats/_present.py to look up."""

    def __init__(self, audited: Pickler) -> None:
        super().__init__(InPlace(audited.packages))
        self._audited = audited
        # Running their statements again would draw other values.
        self._held = {id(value) for value in (*audited.tensors, *audited.modules)}
        self._files: dict[str, Made] = {}
        # What is done to each file once the kernel is made.
        self._afterwards: list[Made] = []
        self.has_copies = False

    def pickled(self, value: tuple[Any, ...]) -> bytes:
        classes = (cls for module in self._audited.modules for cls in type(module).__mro__)
        for cls in filter(_has_editable_constructor, dict.fromkeys(classes)):
            source = inspect.getsource(vars(cls)["__init__"])
            self._afterwards.append(Made((InSandbox("require_constructor"), (cls, source))))
        self.dump((*value, Made((list, (), None, self._later()))))
        # In the audit's order, by which their weights are named.
        self.dump(self._audited.modules)
        return self._written.getvalue()

    def _later(self) -> Any:
        while self._afterwards:
            yield self._afterwards.pop()

    def _by_value(self, value: Any) -> Any:
        inner = innermost(value)
        module = sys.modules.get(inner.__module__) if isinstance(inner, type) else None
        scope = vars(module) if module else getattr(inner, "__globals__", {})
        if scope.get(getattr(inner, "__name__", "")) is value and (file := self._file_of(scope)):
            return operator.methodcaller("get", inner.__name__), (file,)
        if isinstance(inner, FunctionType) and not self._is_importable(scope.get("__name__", "")):
            if file := self._file_of(scope):
                statement = statement_around(inner.__code__)
                self._afterwards.append(
                    Made((operator.methodcaller("require", statement), (file,)))
                )
            else:
                self.has_copies = True
        return super()._by_value(value)

    def _globals(self, scope: Scope, names: list[str]) -> Scope:
        found = super()._globals(scope, names)
        if file := self._file_of(scope):
            for name in (name for name in names if not self._is_held(scope[name])):
                found[name] = Made((operator.methodcaller("get", name), (file,)))
        return found

    def _is_held(self, value: object) -> bool:
        inner = value.values() if isinstance(value, dict) else value
        parts = inner if isinstance(inner, list | tuple | ValuesView) else ()
        return any(id(one) in self._held for one in (value, *parts))

    def _file_of(self, scope: Scope) -> Made | None:
        path = scope.get("__file__")
        if not path or not os.path.isfile(path) or self._is_importable(scope.get("__name__", "")):
            return None
        if path not in self._files:
            held = {name: value for name, value in scope.items() if self._is_held(value)}
            opening: Reduction = (os.path.abspath(path), scope.get("__package__") or "", [*held])
            file = self._files[path] = Made((InSandbox("present_file"), opening))
            self._afterwards.append(Made((operator.methodcaller("hold", held), (file,))))
        return self._files[path]
