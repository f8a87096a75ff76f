"""What every command shares: -h, and errors as one line without a traceback."""

import io
import sys
from typing import Any

import click

from ralph_supervisor.errors import RalphError
from ralph_supervisor.text import plain


class Command(click.Command):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.context_settings = {"help_option_names": ["-h", "--help"], "max_content_width": 100}

    def invoke(self, ctx: click.Context) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="replace")  # a title may not fit the terminal's encoding
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            sys.exit(130)
        except BrokenPipeError:
            raise
        except RalphError as error:
            message, code = str(error), error.exit_code
        except OSError as error:
            place = f"{error.filename}: " if error.filename else ""
            message, code = f"{place}{error.strerror or error}. Put that right and try again.", 1
        click.echo(f"ralph: {plain(message)}", err=True)
        sys.exit(code)
