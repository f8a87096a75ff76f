"""`ralph`: run the plan, show the status, or hand over to a subcommand."""

import atexit
import gc
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

import click

from ralph_supervisor import __version__
from ralph_supervisor.cli.command import Command

SUBCOMMANDS = {
    "plan": "Show the plan as Ralph reads it.",
    "config": "Show each setting and where it comes from.",
    "doctor": "Check that a run could start.",
    "report": "The long form of the status, for this or an earlier run.",
    "pause": "Start no further call until `ralph resume`.",
    "resume": "Carry on after a pause, or try now during a wait.",
    "stop": "End the run after this call, or with --now at once.",
    "skip": "Park the current task.",
    "allow": "Permit a refused command, and retry what was parked for it.",
    "say": "Add words to the next prompt.",
    "reopen": "Untick a task, and say what is wrong with it.",
    "deliver": "Bring accepted work from a ralph/ branch to yours.",
    "clean": "Remove the agent's checkouts, and say how much room that frees.",
    "skills": "Install the /prd and /ralph skills.",
    "demo": "Watch a scripted run. Needs no account.",
}
_PROGRAMS = "ralph-setup, ralph-enable, ralph-import, ralph-migrate, ralph-monitor, ralph-stats"
_STATUS_WORDS = {"-s", "--status", "--json", "--all"}


class _Ralph(Command):
    def make_context(
        self, info_name: str | None, args: list[str], parent: Any = None, **extra: Any
    ) -> click.Context:
        """The settings table is loaded only for a command line that can need it."""
        if not args or not _STATUS_WORDS.issuperset(args):
            from ralph_supervisor.settings.options import click_options

            self.params = [*_OWN_PARAMS, *click_options()]
        return super().make_context(info_name, args, parent, **extra)

    def main(self, args: Any = None, prog_name: str | None = None, *rest: Any, **extra: Any) -> Any:
        atexit.register(gc.freeze)  # the last collection is a tenth of what --status takes
        words = list(sys.argv[1:] if args is None else args)
        if words and words[0] in SUBCOMMANDS:
            command = import_module(f"ralph_supervisor.cli.{words[0]}").main
            return command.main(words[1:], f"ralph {words[0]}", *rest, **extra)
        return super().main(words, prog_name, *rest, **extra)

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(SUBCOMMANDS.items()))
        with formatter.section("Other programs"):
            formatter.write_text(_PROGRAMS)


@click.command(cls=_Ralph)
@click.argument("calls", metavar="[N]", required=False)
@click.option("-s", "--status", is_flag=True, help="Say how the run stands, and what to do next.")
@click.option("--json", "as_json", is_flag=True, help="With --status: for programs.")
@click.option("--all", "everywhere", is_flag=True, help="With --status: every project's last run.")
@click.option("-m", "--monitor", is_flag=True, help="Run in the background, with the dashboard.")
@click.option("-d", "--detach", is_flag=True, help="Run in the background.")
@click.option("--resume", is_flag=True, help="Carry the last run on: its flags, spend and counts.")
@click.option(
    "--rollback",
    metavar="[N]",
    is_flag=False,
    flag_value="",
    help="List the checkpoints, or go back to number N.",
)
@click.option("--circuit-status", is_flag=True, help="Show the circuit breaker.")
@click.option("--reset-circuit", is_flag=True, help="Close the breaker and forget the session.")
@click.option("--reset-session", is_flag=True, help="Forget the agent's session.")
@click.version_option(__version__, prog_name="ralph", message="%(prog)s %(version)s")
def main(calls: str | None, status: bool, as_json: bool, everywhere: bool, **given: Any) -> None:
    """Work through the project's plan with a coding agent, believing only what can be checked.

    N is short for --max-iterations N.
    """
    if calls is not None and not calls.isdecimal():
        raise click.UsageError(_unknown_command(calls))
    if (as_json or everywhere) and not status:
        raise click.UsageError("--json and --all go with --status.")
    if status and everywhere:
        from ralph_supervisor.cli.status import show_all

        return show_all(as_json)
    from ralph_supervisor.project import locate

    project = locate(Path.cwd(), here=given.get("plan_file") is not None)
    if status:
        from ralph_supervisor.cli.status import show

        return show(project, as_json)
    from ralph_supervisor.cli.start import act

    return act(project, given | ({"max_iterations": calls} if calls else {}))


def _unknown_command(word: str) -> str:
    from difflib import get_close_matches

    known = [f"ralph {name}" for name in SUBCOMMANDS] + _PROGRAMS.split(", ")
    known += ["ralph --status", "ralph --rollback", "ralph --help"]
    names = {name.removeprefix("ralph").lstrip(" -"): name for name in known}
    if Path(word).is_file():
        return f"{word!r} is not a command. To work through that file, use --plan."
    guess = "".join(f" Did you mean `{names[name]}`?" for name in get_close_matches(word, names, 1))
    return f"{word!r} is neither a command nor a number of calls.{guess}"


_OWN_PARAMS = list(main.params)
