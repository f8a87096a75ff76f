"""The settings table as documents. Run this module in a checkout to bring them up to date."""

import shlex
from pathlib import Path
from textwrap import wrap

from ralph_supervisor.settings.describe import written
from ralph_supervisor.settings.table import Row, Settings, table

START, END = "<!-- settings: generated from settings/table.py -->", "<!-- end of settings -->"
_INTRODUCTION = """\
# Ralph's settings, each with its default. Copy what you want to change into .ralphrc, in your
# project's root. A flag beats the environment, which beats that file. It is read, never run.
"""


def example() -> str:
    """The text of .ralphrc.example."""
    entries = (
        "".join(f"# {line}\n" for line in wrap(row.help, 98))
        + f"#{row.name}={default and shlex.quote(default)}\n"
        for row, default in _defaults()
        if row.keys
    )
    return "\n".join([_INTRODUCTION, *entries])


def with_table(page: str) -> str:
    """The page with a fresh table between its markers."""
    lines = ["| Key | Flag | Default | Meaning |", "|---|---|---|---|"]
    for row, default in _defaults():
        value = f" {row.kind.metavar}".rstrip().replace("|", r"\|")
        flags = row.flags.replace("/", " ").split()
        flags[-1:] = [flag + value for flag in flags[-1:]]
        cells = (
            _code(*row.keys.split()),
            _code(*flags),
            _code(default),
            row.help.replace("*", r"\*"),
        )
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join([page[: page.index(START)] + START, "", *lines, "", page[page.index(END) :]])


def _defaults() -> list[tuple[Row, str]]:
    defaults = Settings()
    return [(row, written(row, getattr(defaults, field))) for field, row in table().items()]


def _code(*words: str) -> str:
    return ", ".join(f"`{word}`" for word in words if word)


if __name__ == "__main__":
    Path(".ralphrc.example").write_bytes(example().encode())
    reference = Path("docs/reference.md")
    reference.write_bytes(with_table(reference.read_bytes().decode()).encode())
