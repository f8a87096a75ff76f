"""`ralph config`: the settings in force, and where each comes from."""

import json
import os
from pathlib import Path

import click

from ralph_supervisor.cli.command import Command
from ralph_supervisor.project import find_root
from ralph_supervisor.settings import describe
from ralph_supervisor.settings.load import Loaded, load
from ralph_supervisor.settings.options import click_options, given_flags


@click.command(cls=Command, params=[*click_options()])
@click.option("--json", "as_json", is_flag=True, help="Print them as JSON.")
def main(as_json: bool, **params: object) -> None:
    """Show each setting and its source: a flag, the environment, .ralphrc or the default.

    Takes the flags of a run, to show what they would change.
    """
    flags = given_flags(params)
    loaded = load(
        find_root(Path.cwd(), here="plan_file" in flags), flags, os.environ, only_to_show=True
    )
    if as_json:
        click.echo(json.dumps(describe.as_json(loaded), indent=2))
    else:
        _show(loaded)


def _show(loaded: Loaded) -> None:
    rows = describe.rows(loaded)
    width = max(len(key) for key, _, _ in rows)
    for key, value, source in rows:
        line = f"{key:{width}}  {source:11}  {value}".rstrip()
        click.secho(line, dim=source == "default", bold=source != "default")
    for warning in loaded.warnings:
        click.echo(f"ralph: {warning}", err=True)
