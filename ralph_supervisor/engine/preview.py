"""--dry-run: what the first call would be. Nothing is started or written."""

import shlex
from collections.abc import Mapping

from ralph_supervisor.agents.events import Request
from ralph_supervisor.checks.detection.toolchain import wanted_checks
from ralph_supervisor.core import prompt
from ralph_supervisor.engine.calling import rules_of
from ralph_supervisor.engine.setup import open_repository, read_plan_files, read_setup, rules_for
from ralph_supervisor.git.kinds import Kinds
from ralph_supervisor.plans.queries import assignable, summarize
from ralph_supervisor.project import Project
from ralph_supervisor.settings.describe import rows
from ralph_supervisor.text import plain


def preview(project: Project, flags: Mapping[str, str]) -> str:
    setup = read_setup(project, flags)
    settings = setup.loaded.settings
    plan, instructions = read_plan_files(setup.layout, settings)
    rules = rules_for(setup, Kinds(open_repository(project).top, project.root, setup.layout))
    table = "\n".join(f"{key}={value}  ({source})" for key, value, source in rows(setup.loaded))
    summary, task = summarize(plan), assignable(plan, ())
    sections = {"Settings": "\n".join([table, *setup.loaded.warnings])}
    if summary.total and task is None:
        sections["Next task"] = "None can be started; a run would only see that the checks pass."
    else:
        checks = [check.command for check in wanted_checks(project.root, settings.check_command)]
        brief = prompt.Brief(
            task=task or prompt.EXTRAS["prompt"],
            plan_file=(rules.plan_copy or setup.plan_file) if plan.text else "",
            notes_file=rules.notes_name,
            checks=checks,
            instructions=instructions,
        )
        request = Request(
            prompt=prompt.compose(brief),
            rules=rules_of("worker"),
            root=project.root,
            model=rules.models[0],
            effort=rules.efforts[0],
            budget_usd=settings.max_cost or None,
            check_commands=tuple(checks),
        )
        sections["Next task"] = (
            f"{brief.task.name} ({summary.open_required} of {summary.total} open)"
        )
        sections["Prompt"] = request.prompt
        sections["Command"] = shlex.join(setup.agent.launch(request).argv)
    text = "\n\n".join(f"== {name} ==\n{body.strip()}" for name, body in sections.items())
    return setup.loaded.mask(plain(f"{text}\n\nThis was a dry run: nothing was called."))
