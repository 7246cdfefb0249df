"""Turns pairs and settings into the messages of one submission."""

import dataclasses
import getpass
import json
import os
import secrets
from collections.abc import Iterable, Mapping

from ._batch import Pair, Settings
from ._errors import InputError
from ._protocol import Message, new_message

MAX_MESSAGE_BYTES = 16 << 20
MAX_SOURCE_BYTES = 4 << 20
_CHUNK_BYTES = 1 << 20


def messages_of(pairs: Iterable[Pair], settings: Settings, key: str | None) -> list[Message]:
    """All at once, so that sending them again sends the same key and contents."""
    if not isinstance(settings, Settings):
        raise InputError(f"settings must be a Settings, not {type(settings).__name__}")
    if not isinstance(key, str | None):
        raise InputError(f"key cannot be {key!r}: it must be a str")
    opening = new_message("SubmitBatchRequest", header={"key": key or secrets.token_hex(16)})
    opening.header.user = user_name()
    opening.header.settings.CopyFrom(new_message("Settings", **vars(settings)))
    parts = [opening]

    room = 0
    for position, pair in enumerate(pairs):
        try:
            message = _pair_message(pair)
        except InputError as error:
            raise InputError(f"pair {position + 1}: {error}") from None
        if room <= 0:
            parts.append(new_message("SubmitBatchRequest"))
            room = _CHUNK_BYTES
        parts[-1].chunk.pairs.append(message)
        room -= message.ByteSize()
    parts.append(new_message("SubmitBatchRequest"))
    parts[-1].end.SetInParent()

    # gRPC's own refusal would look like a full queue.
    if any(part.ByteSize() > MAX_MESSAGE_BYTES for part in parts):
        raise InputError("an id, name, label or contract is far over its limit")
    return parts


def _pair_message(pair: Pair) -> Message:
    if not isinstance(pair, Pair):
        raise InputError(f"it must be a Pair, not {type(pair).__name__}")
    texts = {field.name: getattr(pair, field.name) for field in dataclasses.fields(Pair)}
    texts["contract"] = _as_json(pair.contract)
    for name, text in texts.items():
        if not isinstance(text, str):
            raise InputError(f"{name} must be a str, not {type(text).__name__}")
    message = new_message("Pair", **texts | {"candidate": _sendable(pair.candidate)})
    if (size := len(pair.reference.encode())) > MAX_SOURCE_BYTES:
        raise InputError(f"reference has {size} bytes, and the limit is {MAX_SOURCE_BYTES}")
    return message


def _as_json(contract: object) -> str:
    if contract is None:
        return ""
    if not isinstance(contract, Mapping):
        raise InputError(f"contract must be a dict, not {type(contract).__name__}")
    try:
        # JSON has no infinity, so the protocol takes one as a string.
        return json.dumps(json.loads(json.dumps(dict(contract)), parse_constant=str))
    except (TypeError, ValueError) as error:
        raise InputError(f"contract cannot be written as JSON: {error}") from None


def _sendable(candidate: str) -> str:
    """One rollout must not cost a training step its whole batch."""
    encoded = candidate.encode(errors="replace")
    if len(encoded) <= MAX_SOURCE_BYTES:
        return encoded.decode()
    # Cutting it short might leave a kernel that passes.
    complaint = f"the candidate has {len(encoded)} bytes, and the limit is {MAX_SOURCE_BYTES}"
    return f"raise ValueError({complaint!r})\n"


def user_name() -> str:
    try:
        return getpass.getuser().encode(errors="replace").decode()
    except (KeyError, OSError):  # A container's user often has no name.
        return str(os.getuid())
