"""The parts of a verdict, as frozen dataclasses and enums that are made from verdict.proto.

A build of the package writes their types to _evidence.pyi.
"""

import dataclasses
from collections.abc import Iterator
from typing import Any

from google.protobuf.descriptor_pb2 import FieldDescriptorProto as Field

from ._protocol import FILES
from ._values import Name

# These have forms of their own, or belong to the command.
_LEFT_OUT = {"Verdict", "Policy", "RewardWeights", "GdnResult"}
# The protocol does not mark these as optional.
_MAY_BE_NONE = {"Probe", "Rounding"}
_SCALARS = {Field.TYPE_BOOL: "bool", Field.TYPE_DOUBLE: "float", Field.TYPE_STRING: "str"}

_FILE = next(file for file in FILES if file.name.endswith("/verdict.proto"))


def _annotation(field: Field) -> str:
    kind = field.type_name.rpartition(".")[2] or _SCALARS.get(field.type, "int")
    if field.label == Field.LABEL_REPEATED:
        return f"tuple[{kind}, ...]"
    return f"{kind} | None" if field.proto3_optional or kind in _MAY_BE_NONE else kind


_FIELDS = {
    message.name: {field.name: _annotation(field) for field in message.field}
    for message in _FILE.message_type
    if message.name not in _LEFT_OUT
}
# UNKNOWN stands for a value that a later release has added.
_MEMBERS = {
    enum.name: [value.name.partition("_")[2] for value in enum.value if value.number] + ["UNKNOWN"]
    for enums in (_FILE.enum_type, *(message.enum_type for message in _FILE.message_type))
    for enum in enums
}
_TYPES: dict[str, Any] = {
    name: dataclasses.make_dataclass(name, fields.items(), frozen=True, kw_only=True)
    for name, fields in _FIELDS.items()
} | {name: Name(name, members) for name, members in _MEMBERS.items()}  # type: ignore[call-overload]
for _type in _TYPES.values():
    _type.__module__ = __name__  # Where pickle and annotations look for it.
globals().update(_TYPES)


def __getattr__(name: str) -> Any:
    """Tells a type checker that has no stub that there are more names here."""
    raise AttributeError(name)


def stub_lines() -> Iterator[str]:
    yield "from dataclasses import dataclass\n\nfrom ._values import Name"
    for name, members in _MEMBERS.items():
        yield f"\nclass {name}(Name):"
        yield from (f"    {member} = {member.lower()!r}" for member in members)
    for name, fields in _FIELDS.items():
        yield f"\n@dataclass(frozen=True, kw_only=True)\nclass {name}:"
        yield from (f"    {field}: {kind}" for field, kind in fields.items())
