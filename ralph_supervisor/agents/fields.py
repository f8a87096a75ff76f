"""JSON from an agent's stream, where a missing or wrongly typed field reads as empty."""

import json
from datetime import UTC, datetime

_LARGEST = 1e15  # beyond any real count, and within what the store's integers hold
_LAST_EPOCH = 32_503_680_000  # the year 3000


class Fields:
    def __init__(self, value: object = None) -> None:
        self.raw: dict[str, object] = value if isinstance(value, dict) else {}

    def __bool__(self) -> bool:
        return bool(self.raw)

    def text(self, key: str) -> str:
        value = self.raw.get(key)
        return value if isinstance(value, str) else ""

    def flag(self, key: str) -> bool:
        return self.raw.get(key) is True

    def number(self, key: str) -> float:
        value = self.raw.get(key)
        if isinstance(value, bool) or not isinstance(value, int | float):
            return 0.0
        return float(value) if 0 <= value < _LARGEST else 0.0

    def count(self, *keys: str) -> int:
        return sum(int(self.number(key)) for key in keys)

    def instant(self, key: str) -> datetime | None:
        seconds = self.number(key)
        return datetime.fromtimestamp(seconds, UTC) if 0 < seconds < _LAST_EPOCH else None

    def child(self, key: str) -> "Fields":
        return Fields(self.raw.get(key))

    def children(self, key: str) -> list["Fields"]:
        return [Fields(item) for item in self._list(key)]

    def named_children(self, key: str) -> dict[str, "Fields"]:
        return {name: Fields(value) for name, value in self.child(key).raw.items()}

    def texts(self, key: str) -> list[str]:
        return [item for item in self._list(key) if isinstance(item, str)]

    def _list(self, key: str) -> list[object]:
        value = self.raw.get(key)
        return value if isinstance(value, list) else []


def parse(text: str) -> Fields:
    """Empty unless the text is a JSON object."""
    try:
        return Fields(json.loads(text))
    except (ValueError, RecursionError):
        return Fields()
