"""The protocol's messages, and their conversion to and from the package's values.

Generated code would tie the package to one protobuf runtime, and put its names in the pool that the
whole process shares. These classes are made at import from a descriptor set, in a private pool.
"""

import dataclasses
import enum
import functools
import types
from collections.abc import Callable, Mapping
from importlib import resources
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

from google.protobuf import descriptor_pb2, message_factory

from ._errors import InputError
from ._values import FrozenLabels

Message = Any
_Value = TypeVar("_Value")

_DESCRIPTOR_SET = resources.files("kernel_assay").joinpath("protocol.binpb").read_bytes()
FILES = list(descriptor_pb2.FileDescriptorSet.FromString(_DESCRIPTOR_SET).file)
MESSAGES: Mapping[str, Any] = message_factory.GetMessages(FILES)


def new_message(name: str, /, **fields: object) -> Message:
    """A field may hold one of the package's values. Raises InputError, naming the field."""
    kind = MESSAGES[f"assay.v1.{name}"]
    message = kind()
    for field, value in fields.items():
        if dataclasses.is_dataclass(value):
            value = new_message(type(value).__name__, **vars(value))
        try:
            message.MergeFrom(kind(**{field: value}))
        except (TypeError, ValueError, OverflowError) as error:
            raise InputError(f"{field} cannot be {value!r:.80}: {error!s:.200}") from None
    return message


def from_message(kind: type[_Value], message: Message, **given: object) -> _Value:
    """Fills each field of a dataclass that is not given from the message's field of that name."""
    fields = {
        name: _read(hint, message, name)
        for name, hint in _fields_of(kind).items()
        if name not in given
    }
    return kind(**fields, **given)


_fields_of: Callable[[Any], dict[str, Any]] = functools.cache(get_type_hints)


def _read(hint: Any, message: Message, name: str) -> object:
    value = getattr(message, name)
    origin = get_origin(hint)
    if origin is Mapping:
        return FrozenLabels(value)
    if origin is types.UnionType:
        hint = get_args(hint)[0]
        if not (value if _is_enum(hint) else message.HasField(name)):
            return None
    elif origin is not None:
        element = get_args(hint)[0]
        return tuple(_convert(element, item, message, name) for item in value)
    return _convert(hint, value, message, name)


def _is_enum(hint: Any) -> bool:
    return isinstance(hint, enum.EnumMeta)


def _convert(kind: type[Any], value: Any, message: Message, name: str) -> object:
    if get_origin(kind) is dict:
        return _declared(value)
    if _is_enum(kind):
        declared = message.DESCRIPTOR.fields_by_name[name].enum_type
        known = declared.values_by_number.get(value)
        word = known.name.removeprefix(f"{declared.name.upper()}_") if known else ""
        return kind.__members__.get(word, kind["UNKNOWN"])
    return from_message(kind, value) if dataclasses.is_dataclass(kind) else value


def _declared(value: Any, name: str = "") -> object:
    """A contract, or its part of that name, as a task would write it."""
    if isinstance(value, str):
        return int(value) if name == "shape" and value.isdecimal() else value
    if isinstance(value, int | float):
        return int(value) if isinstance(value, float) and value.is_integer() else value
    if isinstance(value, Mapping):
        return {key: _declared(value[key]) for key in sorted(value)}
    if hasattr(value, "ListFields"):
        return {field.name: _declared(part, field.name) for field, part in value.ListFields()}
    return [_declared(item, name) for item in value]
