"""What the package's immutable values are made of."""

import enum
from typing import Any, NoReturn


class Name(str, enum.Enum):
    """Equals and prints as the word that `assay --json` writes."""

    __str__ = str.__str__

    @staticmethod
    def _generate_next_value_(name: str, start: int, count: int, last_values: list[Any]) -> str:
        return name.lower()


class FrozenLabels(dict[str, str]):
    """Unlike a MappingProxyType, it can be pickled, hashed and written as JSON."""

    def _refuse(self, *arguments: Any, **keywords: Any) -> NoReturn:
        raise TypeError("labels cannot be changed")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))

    def __reduce__(self) -> tuple[type, tuple[dict[str, str]]]:
        return FrozenLabels, (dict(self),)
