"""The questions of `ralph-enable`. It asks only what the flags and the project leave open."""

import os
from pathlib import Path

import click
from msgspec.structs import replace

from ralph_supervisor.bootstrap.enable import Choices, Survey
from ralph_supervisor.bootstrap.sources import find_document
from ralph_supervisor.errors import RalphError
from ralph_supervisor.sandbox import runtime as sandbox
from ralph_supervisor.text import one_line


def ask(found: Survey, choices: Choices) -> Choices:
    if not found.in_git and not click.confirm("This folder is not in git. Run `git init`?", True):
        raise RalphError("Ralph needs git to keep your work safe, so nothing was changed.")
    if choices.sources is None:
        choices = _ask_for_sources(found, choices)
    if "github" in (choices.sources or ()):
        choices = replace(choices, label=click.prompt("Label of the issues", choices.label))
    if choices.force or not found.layout.prompt:
        choices = replace(choices, name=click.prompt("Name", one_line(found.toolchain.name)))
    if choices.force or not (found.root / ".ralphrc").exists():
        choices = _ask_for_settings(choices)
    if found.scripts and not choices.forward:
        question = "Make ralph.sh start Ralph from now on? A copy of it is kept."
        choices = replace(choices, forward=click.confirm(question, True))
    return choices


def _ask_for_sources(found: Survey, choices: Choices) -> Choices:
    trackers = {"beads": "Take the open tasks in beads?", "github": "Take open GitHub issues?"}
    chosen = [
        source
        for source, question in trackers.items()
        if source in found.sources and click.confirm(question, True)
    ]
    document = find_document(found.root)
    if document and not click.confirm(
        f"Take the tasks in {one_line(os.path.relpath(document))}?", True
    ):
        document = None
    if not (chosen or document or found.layout.plan.exists()):
        answer = click.prompt(
            "A document that lists the tasks (Enter for none)", "", show_default=False
        )
        document = Path(os.path.expanduser(answer.strip())) if answer.strip() else None  # noqa: PTH111 (never raises)
    return replace(choices, sources=(*chosen, *(["prd"] if document else [])), document=document)


def _ask_for_settings(choices: Choices) -> Choices:
    calls = click.prompt("Most calls in an hour", choices.calls, type=click.IntRange(10, 500))
    question = "Use the sandbox? The agent may then run any command, but write only in the project."
    return replace(choices, calls=calls, sandbox=not sandbox.missing() and click.confirm(question))
