"""The table's flags, for click."""

from collections.abc import Mapping
from typing import Any

import click

from ralph_supervisor.errors import RalphError
from ralph_supervisor.settings import kinds, unsupported
from ralph_supervisor.settings.table import Row, Settings, table


def click_options() -> list[click.Option]:
    defaults = Settings()
    return [
        *(
            _option(field, row, getattr(defaults, field))
            for field, row in table().items()
            if row.flags
        ),
        click.Option(["-b", "--backup"], is_flag=True, expose_value=False, hidden=True),
        click.Option(
            ["--output-format"],
            type=click.Choice(["json", "text"]),
            expose_value=False,
            hidden=True,
        ),
        *(_refused(flag) for flag in unsupported.FLAGS),
    ]


def given_flags(params: Mapping[str, object]) -> dict[str, str]:
    """What was given of the table's flags, as `load` takes it."""
    for flag, why in unsupported.FLAGS.items():
        if params.get(_name(flag)) is not None:
            raise RalphError(f"{flag} is not supported: {why}.", exit_code=2)
    given = {field: params[field] for field in table() if params.get(field) is not None}
    return {
        field: str(value).lower() if isinstance(value, bool) else str(value)
        for field, value in given.items()
    }


def _option(field: str, row: Row, default: object) -> click.Option:
    shape: dict[str, Any] = {"metavar": row.kind.metavar}
    if not row.kind.metavar:
        shape = {"is_flag": True, "default": None}
    elif row.kind is kinds.SANDBOX:
        shape |= {"is_flag": False, "flag_value": "native"}
    usual = f" Default: {default}." if default else ""
    return click.Option([*row.flags.split(), field], help=row.help + usual, **shape)


def _refused(flag: str) -> click.Option:
    """Takes a value or none, so that the refusal is ours and not a complaint about usage."""
    return click.Option([flag, _name(flag)], is_flag=False, flag_value="", hidden=True)


def _name(flag: str) -> str:
    return f"unsupported{flag.replace('-', '_')}"


def as_arguments(flags: Mapping[str, str]) -> list[str]:
    """The command line from which `given_flags` gives these again."""
    rows = table()
    return [word for field, value in flags.items() for word in _words(rows[field], value)]


def _words(row: Row, value: str) -> list[str]:
    on, _, off = row.flags.split()[-1].partition("/")
    if row.kind.metavar:
        return [on, value]
    return [on] if value == "true" else off.split()
