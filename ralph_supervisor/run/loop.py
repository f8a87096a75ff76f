"""The loop: find the next job, wait until a call is allowed, and give the job a turn."""

import asyncio
from datetime import timedelta

from ralph_supervisor.rails.ending import End
from ralph_supervisor.rails.permit import Wait
from ralph_supervisor.run.night import Night
from ralph_supervisor.run.sites.lanes import refresh
from ralph_supervisor.run.sites.site import Site
from ralph_supervisor.run.turn.agenda import FINISHED, Job, assign, next_job
from ralph_supervisor.run.turn.steps import take_turn
from ralph_supervisor.run.turn.waiting import clearance, sit_out
from ralph_supervisor.store.records import Paused

_WORTH_WAITING = timedelta(minutes=2)  # for a call that a finished plan can do without


async def supervise(night: Night) -> End:
    turns: dict[Site, asyncio.Task[None]] = {}
    try:
        while True:
            news = night.steering.news
            for site in [site for site, turn in turns.items() if turn.done()]:
                turns.pop(site).result()
            match step := await _next_step(night, list(turns)):
                case Job():
                    turns[step.site] = _begin(night, step)
                case Wait() | Paused():
                    await sit_out(night, step, news)
                case End() if not turns:
                    return step
                case _:
                    await news.wait()
    finally:
        if turns:
            night.steering.cut_all()
            await asyncio.gather(*turns.values(), return_exceptions=True)


async def _next_step(night: Night, busy: list[Site]) -> Job | Wait | Paused | End | None:
    """Being finished comes before any wait and any cap."""
    night.steering.check()
    if night.home in busy:
        return None
    async with night.home_lock:
        job = await next_job(night, busy)
    if not isinstance(job, Job) or (hold := clearance(night)) is None:
        return job
    brief = isinstance(hold, Wait) and hold.until - night.clock.now() <= _WORTH_WAITING
    return FINISHED if job.is_optional and not brief else hold


def _begin(night: Night, job: Job) -> asyncio.Task[None]:
    needs_refresh = job.site is not night.home and job.site.record is None

    async def turn() -> None:
        if needs_refresh:
            await refresh(night, job.site)
        await take_turn(night, job.site, job.record)

    assign(job)
    task = asyncio.create_task(turn())
    task.add_done_callback(lambda _: night.steering.stir())
    return task
