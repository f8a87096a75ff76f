"""Gathering the request for a task's next call, and keeping track of the session it goes to."""

import hashlib
import os
from datetime import datetime, timedelta
from typing import Any

from ralph_supervisor.agents.events import Failed, Outcome, Request, SessionLost
from ralph_supervisor.plans.queries import find, summarize
from ralph_supervisor.rails import session
from ralph_supervisor.rails.session import Session
from ralph_supervisor.run.night import Night
from ralph_supervisor.run.sites.papers import Papers
from ralph_supervisor.run.sites.site import Site
from ralph_supervisor.run.turn import prompt
from ralph_supervisor.run.turn.calling import budget
from ralph_supervisor.store.records import ACCEPTED, Parked, TaskRecord
from ralph_supervisor.text import listed


def request_for(night: Night, site: Site, record: TaskRecord) -> Request:
    _leave_old_session(night, site)
    proof = night.ledger.proofs.get(record.key, "")
    has_prompt = site.session and site.session.prompt_digest == _digest(site.papers.prompt)
    complaint = night.memory.complaints.get(record.key)
    brief = prompt.Brief(
        title=record.title,
        kind=record.kind,
        task=find(site.papers.plan, record.key),
        proof=proof,
        checks=[r.check.command for r in site.checker.results if r.present],
        instructions="" if has_prompt else site.papers.prompt,
        memo=None if site.session else _memo(night, record),
        from_user=[*night.run.standing_rules, *night.memory.messages, *filter(None, [complaint])],
        feedback=[*site.remarks, record.feedback, _old_failures(site, record)],
        **file_names(site.papers, str(site.root)),
    )
    return Request(
        prompt=prompt.compose(brief),
        rules=prompt.rules(),
        root=site.root,
        resume=site.session.id if site.session else None,
        spent_in_session=site.session.cost_usd if site.session else 0.0,
        model=night.settings.model,
        budget_usd=budget(night),
        allow=tuple(night.run.allowed),
        check_commands=(*site.checker.commands, *filter(None, [proof])),
    )


def file_names(papers: Papers, root: str) -> dict[str, Any]:
    layout = papers.layout
    return {
        "plan_file": os.path.relpath(layout.plan, root) if papers.plan.text else "",
        "notes_file": os.path.relpath(layout.notes, root) if layout.notes else "",
    }


def follow_session(night: Night, site: Site, outcome: Outcome, began: datetime) -> None:
    old, now = site.session, night.clock.now()
    broken = isinstance(outcome.ending, Failed) and not outcome.output_size
    if broken or isinstance(outcome.ending, SessionLost):
        site.session = None
    elif outcome.session and outcome.output_size:
        site.session = Session(
            id=outcome.session,
            agent=night.agent.name,
            started=old.started if old else began,
            last_used=now,
            context_tokens=outcome.context_tokens,
            cost_usd=outcome.cost_usd + (old.cost_usd if old else 0),
            prompt_digest=_digest(site.papers.prompt),
        )
        night.views.keep_session(site.session)


def _leave_old_session(night: Night, site: Site) -> None:
    settings = night.settings
    usual = site.papers.plan.kind != "prd"
    rules = session.Rules(
        agent=night.agent.name,
        carry_on=usual if settings.continue_session is None else settings.continue_session,
        expiry=timedelta(hours=settings.session_expiry_hours),
        max_tokens=settings.session_max_tokens,
    )
    if site.session and (why := session.reason_to_leave(site.session, night.clock.now(), rules)):
        site.session = None
        if rules.carry_on:
            night.log("info", "session.left", f"Starting a fresh session: {why}.", site)


def _memo(night: Night, record: TaskRecord) -> prompt.Memo:
    store, run_id = night.ledger.store, night.run.id
    summary = summarize(night.home.papers.plan)
    done = store.tasks(run_id, *ACCEPTED, last=5)
    parked = store.tasks(run_id, "parked", last=5)
    return prompt.Memo(
        done=summary.done,
        total=summary.total,
        last_done=[task.title for task in done if task.kind == "task"],
        parked=[(t.title, t.state.reason) for t in parked if isinstance(t.state, Parked)],
        last_words=record.last_words,
        left_behind=[file.path for file in record.files] if record.spans else [],
    )


def _old_failures(site: Site, record: TaskRecord) -> str:
    failing = site.checker.failing
    if not failing or site.checker.brought_in:
        return ""
    if record.kind != "task":
        return prompt.failures(failing)
    commands = listed([f"`{result.check.command}`" for result in failing])
    return f"{commands} already failed before this task. Bring in no new failure."


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
