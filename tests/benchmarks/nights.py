"""Whole nights with the real Claude Code and a scripted model."""

import json
import subprocess
import time
from contextlib import contextmanager
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from statistics import median

from tests.benchmarks.measuring import Figure, timed
from tests.lab.model_server import ModelServer, error, quota, text
from tests.lab.night import Night, honest
from tests.lab.pantry import MENU

# With no test to prove them, the tasks would be reviewed in the gap that is measured.
NO_CHECK_TIME = {
    ".ralphrc": 'CHECK_COMMAND=true\nREVIEW=false\nALLOWED_TOOLS="Bash,Read,Edit,Write"\n'
}


@contextmanager
def rehearsal(folder, tasks, files=None):
    folder.mkdir(exist_ok=True)
    night = Night(folder, Path.home())
    night.prepare(tasks, files=files)
    with night.server:
        yield night


def bare(night):
    """The CLI alone with its defaults, call after call: the gap, and the size of a request."""
    with ModelServer([text("ok", repeat=True)]) as server:
        place = {"cwd": night.root, "env": night.environment() | server.env()}
        for _ in range(13):
            subprocess.run(["claude", "-p"], input=b"Go.", capture_output=True, check=True, **place)
    gaps = (after.time - before.time for before, after in pairwise(server.requests))
    return median(gaps), len(json.dumps(server.requests[0].body))


def gap(folder):
    for count in (0, 5_000, 50_000):
        files = {f"vendor/{n % 500}/file_{n}.txt": f"{n}\n" for n in range(count)}
        with rehearsal(folder / str(count), MENU[:13], files | NO_CHECK_TIME) as night:
            night.expect_finished(night.play(at_most=13))
            ours = median(after.started - before.ended for before, after in pairwise(night.calls))
            floor = bare(night)[0]
            git = min(timed(lambda: night.shell("git status -s")) for _ in range(3))
        allowed = 1.5 * floor + 4 * git
        value = f"{ours:.2f} s of {allowed:.2f} s allowed; bare CLI {floor:.2f} s, git {git:.3f} s"
        yield Figure(f"gap between calls, {count:,} more files", value, ours <= allowed)


def request_size(folder):
    for name, files in (("default permissions", {".ralphrc": ""}), ("any command", None)):
        with rehearsal(folder / name, MENU, files) as night:
            night.play("--max-iterations", "1")
            size = len(json.dumps(next(r.body for r in night.server.requests if "tools" in r.body)))
            ratio = size / bare(night)[1]
        yield Figure(f"first request, {name}", f"{size / 1000:.1f} kB {ratio:.2f}x", ratio <= 0.5)


def parallel(folder):
    def agent(call):
        yield replace(call.do(), delay=10 if call.task else 0)
        yield call.report()

    def seconds(agents):
        with rehearsal(folder / agents, MENU[:12]) as night:
            night.agent, began = agent, time.monotonic()
            night.expect_finished(night.play("--parallel", agents, at_most=13))
            return time.monotonic() - began

    one, four = seconds("1"), seconds("4")
    value = f"{four:.0f} s against {one:.0f} s, {one / four:.1f}x"
    yield Figure("--parallel 4, twelve ten-second tasks", value, one / four >= 3)


def rough_night(folder):
    """Twenty tasks, a spent quota, an outage, two lies and one impossible task."""
    spells, wrong, boast, impossible = {}, MENU[9], MENU[12], MENU[15]

    def left(task):
        if not (night.root / f"pantry/{task.name}.py").exists():
            return 0
        return max(0, spells.setdefault(task, time.monotonic() + 8) - time.monotonic())

    def weather(_):
        if seconds := left(MENU[3]):
            return error(429, headers=quota("rejected", utilization=1, resets_in=int(seconds) + 2))
        return left(MENU[6]) and error(529, "Overloaded")

    def agent(call):
        if call.task == impossible:
            yield call.report("This needs the owner.", task_done=False, blocked=True)
        elif call.task in (wrong, boast):
            yield call.do("0" if call.task == wrong and call.attempt == 1 else None)
            yield call.report(all_done=call.task == boast)
        else:
            yield from honest(call)

    with rehearsal(folder, MENU) as night:
        night.subscription, night.headers, night.weather, night.agent = True, quota, weather, agent
        night.play(at_most=40)
    delivered, calls, green = sum(map(night.works, MENU)), len(night.calls), night.green()
    value = f"{delivered} of 19 in {calls} calls, tests {'pass' if green else 'fail'}"
    yield Figure("a rough night", value, delivered == 19 and green and calls <= 22)
