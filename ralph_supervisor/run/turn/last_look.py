"""Before a finish: seeing that the checks and every done task's proof hold of the tree as it is."""

from ralph_supervisor.checks.model import CheckResult
from ralph_supervisor.plans.model import Mark, Task
from ralph_supervisor.rails.verdict import Park, reject
from ralph_supervisor.run.night import Night
from ralph_supervisor.run.turn.prompt import failures
from ralph_supervisor.run.verdicts.parking import enter_parked
from ralph_supervisor.store.records import Parked


async def take_last_look(night: Night) -> bool:
    """False if there was nothing new to look at. Otherwise the agenda has to be read again."""
    home, ledger = night.home, night.ledger
    done = [task for task in home.papers.plan.tasks if task.mark == Mark.DONE]
    proofs = ledger.proofs_for(done)
    if night.last_look == (ledger.run.loop_count, home.snapshot.state, proofs):
        return False
    home.stale = True
    await home.catch_up()
    if home.on_trust:
        await home.check()
        home.checker.settle()
    results = {proof: await home.checker.prove(proof) for proof in proofs}
    if results:
        await home.look_after_checks()
    night.reread(home)
    proven = {task: results[proof] for task in done if (proof := ledger.proofs.get(task.key))}
    broken = {task: result for task, result in proven.items() if result.failing}
    home.papers.mark([task.key for task in broken], Mark.OPEN)
    for task, result in broken.items():
        _reopen(night, task, result)
    night.last_look = None if broken else (ledger.run.loop_count, home.snapshot.state, proofs)
    return True


def _reopen(night: Night, task: Task, result: CheckResult) -> None:
    night.log("warning", "task.reopened", f"Reopened: {task.name}. Its proof fails now.")
    record = night.record_of(task)
    record.start_afresh()
    record.feedback = f"This task was done, but its proof fails now.\n\n{failures([result])}"
    record.tally, verdict = reject(record.tally)
    night.ledger.note(record)
    if isinstance(verdict, Park):
        enter_parked(night, record, Parked(verdict.reason))
