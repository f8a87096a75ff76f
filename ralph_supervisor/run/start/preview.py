"""--dry-run: what the first call would be. Nothing is started or written."""

import shlex
from collections.abc import Mapping

from ralph_supervisor.agents.events import Request
from ralph_supervisor.plans.queries import assignable, summarize
from ralph_supervisor.project import Project
from ralph_supervisor.run.sites.checker import wanted_checks
from ralph_supervisor.run.sites.papers import Papers
from ralph_supervisor.run.start.setup import read_setup, require_work
from ralph_supervisor.run.turn import prompt
from ralph_supervisor.run.turn.briefing import file_names
from ralph_supervisor.settings.describe import rows
from ralph_supervisor.text import plain


def preview(project: Project, flags: Mapping[str, str]) -> str:
    setup = read_setup(project, flags)
    settings = setup.loaded.settings
    papers = Papers.read(setup.layout, settings)
    require_work(papers)
    table = "\n".join(f"{key}={value}  ({source})" for key, value, source in rows(setup.loaded))
    summary, task = summarize(papers.plan), assignable(papers.plan, ())
    sections = {"Settings": "\n".join([table, *setup.loaded.warnings])}
    if summary.total and task is None:
        sections["Next task"] = "None can be started; a run would only see that the checks pass."
    else:
        checks = [check.command for check in wanted_checks(project.root, settings.check_command)]
        brief = prompt.Brief(
            title=task.name if task else prompt.TITLES["prompt"],
            kind="task" if task else "prompt",
            task=task,
            proof=task.verify if task else "",
            checks=checks,
            instructions=papers.prompt,
            **file_names(papers, str(project.root)),
        )
        request = Request(
            prompt=prompt.compose(brief),
            rules=prompt.rules(),
            root=project.root,
            model=settings.model,
            budget_usd=settings.max_cost or None,
            check_commands=tuple(checks),
        )
        sections["Next task"] = f"{brief.title} ({summary.open_required} of {summary.total} open)"
        sections["Prompt"] = request.prompt
        sections["Command"] = shlex.join(setup.agent.launch(request).argv)
    text = "\n\n".join(f"== {name} ==\n{body.strip()}" for name, body in sections.items())
    return setup.loaded.mask(plain(f"{text}\n\nThis was a dry run: nothing was called."))
