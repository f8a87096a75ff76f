"""The settings in force, as people see them. Secrets are masked."""

import shlex
from datetime import time

from ralph_supervisor.masking import MASK, is_secret
from ralph_supervisor.settings import kinds
from ralph_supervisor.settings.load import Loaded
from ralph_supervisor.settings.table import Row, table
from ralph_supervisor.text import one_line


def rows(loaded: Loaded) -> list[tuple[str, str, str]]:
    """The key, value and source of each setting."""
    return [
        (row.name, one_line(written(row, _masked(loaded, field, row)), 500), loaded.sources[field])
        for field, row in table().items()
    ]


def as_json(loaded: Loaded) -> dict[str, object]:
    hidden = [key for row in table().values() if row.kind.secret for key in row.keys.split()]
    return {
        "ralphrc": {
            key: MASK if value and _hides(key, value, hidden) else loaded.mask(value)
            for key, value in loaded.ralphrc.items()
        },
        "settings": {
            row.name: {"value": _masked(loaded, field, row), "source": loaded.sources[field]}
            for field, row in table().items()
        },
        "warnings": loaded.warnings,
    }


def written(row: Row, value: object) -> str:
    """The value as one would set it. Empty where the default is decided at the start of a run."""
    match value:
        case None:
            return ""
        case bool() if row.kind is kinds.SANDBOX:
            return "native" if value else "none"
        case bool():
            return str(value).lower()
        case float() if row.kind is kinds.SHARE:
            return f"{value * 100:g}%"
        case float():
            return f"{value:.10g}"
        case tuple():
            return shlex.join(value) if row.kind is kinds.COMMAND else ",".join(value)
        case _:
            return str(value)


def _masked(loaded: Loaded, field: str, row: Row) -> object:
    match getattr(loaded.settings, field):
        case tuple(words):
            return tuple(MASK if row.kind.secret else loaded.mask(word) for word in words)
        case str(text):
            return loaded.mask(text)
        case time() as clock:
            return clock.isoformat().removesuffix(":00")
        case value:
            return value


def _hides(key: str, value: str, hidden: list[str]) -> bool:
    """The file may also hold webhooks for scripts of the user's own."""
    about_notices = "://" in value and any(word in key.upper() for word in ("NOTIF", "HOOK"))
    return key in hidden or is_secret(key) or about_notices
