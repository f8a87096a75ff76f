"""Writes .ralphrc.example and the tables of docs/reference.md from the code that they describe.

Run `python -m tests.settings.reference` in the checkout to bring them up to date.
"""

import re
import shlex
import tomllib
from collections import defaultdict
from importlib import import_module
from pathlib import Path
from textwrap import wrap

import click

from ralph_supervisor.cli import ralph
from ralph_supervisor.core.ending import End, Reason
from ralph_supervisor.settings.describe import written
from ralph_supervisor.settings.options import click_options
from ralph_supervisor.settings.table import Settings, table

CHECKOUT = Path(__file__).parents[2]
EXAMPLE, PAGE = CHECKOUT / ".ralphrc.example", CHECKOUT / "docs/reference.md"
INTRODUCTION = """\
# Ralph's settings, each with its default. Copy what you want to change into .ralphrc, in your
# project's root. A flag beats the environment, which beats that file. It is read, never run.
"""


def example():
    entries = (
        "".join(f"# {line}\n" for line in wrap(row.help, 98))
        + f"#{row.name}={default and shlex.quote(default)}\n"
        for row, default in defaults()
        if row.keys
    )
    return "\n".join([INTRODUCTION, *entries])


def page():
    """The page, with a fresh table after each `<!-- generated: NAME -->`."""
    text = PAGE.read_text()
    for rows in (commands, flags, exit_codes, settings):
        marker = f"<!-- generated: {rows.__name__} -->\n\n"
        before, after = text.split(marker)
        text = before + marker + markdown(*rows()) + re.sub(r"\A(\|.*\n)*", "", after)
    return text


def commands():
    yield "Command", "What it does", "Flags"
    for name, command in every_command():
        pieces = command.collect_usage_pieces(click.Context(command))[1:]
        summary = ralph.SUBCOMMANDS.get(name.removeprefix("ralph ")) or command.help
        own = code(*(usage(option) for option in own_options(command)))
        first_paragraph = " ".join(summary.partition("\n\n")[0].split())
        yield code(" ".join([name, *pieces])), first_paragraph, "Below" if name == "ralph" else own


def flags():
    yield "Flag", "Meaning"
    for option in own_options(ralph.main):
        yield code(*option.opts[:-1], usage(option)), option.help


def exit_codes():
    yield "Exit code", "`status`", "`exit_reason`"
    reasons = defaultdict(list)
    for end in [*(End(each, "") for each in Reason), End(Reason.STOPPED, "", terminated=True)]:
        reasons[end.exit_code, end.status].append(end.reason)
    for (number, status), names in sorted(reasons.items()):
        yield str(number), code(status), code(*names)


def settings():
    yield "Key", "Flag", "Default", "Meaning"
    for row, default in defaults():
        names = row.flags.replace("/", " ").split()
        names[-1:] = [f"{name} {row.kind.metavar}".rstrip() for name in names[-1:]]
        yield code(*row.keys.split()), code(*names), code(default), row.help.replace("*", r"\*")


def every_command():
    scripts = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]["scripts"]
    modules = {name: target.partition(":")[0] for name, target in scripts.items()}
    modules |= {f"ralph {name}": f"ralph_supervisor.cli.{name}" for name in ralph.SUBCOMMANDS}
    return [(name, import_module(modules[name]).main) for name in sorted(modules)]


def own_options(command):
    """Without those of the settings table."""
    shared = {(option.name, option.help) for option in click_options()}
    options = (each for each in command.params if isinstance(each, click.Option))
    return [each for each in options if (each.name, each.help) not in shared]


def usage(option):
    value = "" if option.is_flag else option.make_metavar(click.Context(ralph.main))
    return f"{option.opts[-1]} {value}".rstrip()


def defaults():
    return [(row, written(row, getattr(Settings(), field))) for field, row in table().items()]


def markdown(titles, *rows):
    lines = (" | ".join(cell.replace("|", r"\|") for cell in row) for row in rows)
    rule = "|---" * len(titles) + "|"
    return f"| {' | '.join(titles)} |\n{rule}\n" + "".join(f"| {line} |\n" for line in lines)


def code(*words):
    return ", ".join(f"`{word}`" for word in words if word)


if __name__ == "__main__":
    EXAMPLE.write_text(example())
    PAGE.write_text(page())
