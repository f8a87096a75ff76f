import os
import pty
import subprocess
import sys

import pytest

from ralph_supervisor.control.protocol import Allow, Pause, Reply, Resume, Say, Skip, Stop
from ralph_supervisor.store.lock import holding
from tests.dashboard.stage import on_screen, played, running, until, watching
from tests.views.nights import ralph, usual_night


@played
async def test_each_control_has_a_key(repo):
    night = usual_night(repo)
    orders = {
        "p": Pause(),
        "r": Resume(),
        "s s": Stop(),
        "s n": Stop(now=True),
        "x x": Skip(night.task("Group the list").key),
        "a enter": Allow("Bash(docker compose *)"),
        "m q t 菜 enter": Say("qt菜"),
        "M o k enter": Say("ok", keep=True),
    }
    async with running(night) as run, watching(night.project) as pilot:
        for keys, order in orders.items():
            await pilot.press(*keys.split())
            await until(pilot, lambda: run.orders)
            assert run.orders == [order]
            run.orders.clear()


@played
async def test_a_slip_of_the_finger_gives_no_order(repo):
    night = usual_night(repo)
    async with running(night) as run, watching(night.project) as pilot:
        await pilot.press("s", "p", "escape", "x", "q", "a", "escape", "m", "enter", "r")
        await until(pilot, "Noted.")
        assert run.orders == [Resume()]


@played
async def test_of_several_agents_the_chosen_task_is_skipped(repo):
    night = usual_night(repo)
    night.assign("Export the list", agent=2)
    async with running(night.save()) as run, watching(night.project) as pilot:
        await pilot.press("down", "down", "x", "x")
        await until(pilot, lambda: run.orders == [Skip(night.task("Export").key)])


@played
async def test_the_runs_refusal_is_shown_as_it_was_worded(repo):
    night = usual_night(repo)
    async with running(night) as run, watching(night.project) as pilot:
        run.reply = Reply(False, "[b] is no rule")
        await pilot.press("a", "enter")
        await until(pilot, "[b] is no rule")


@played
async def test_a_run_that_is_over_offers_no_controls_but_still_help(repo):
    async with watching(usual_night(repo).end("stopped").project) as pilot:
        await pilot.press("s")
        assert "Pause" not in on_screen(pilot) and "Stop the run?" not in on_screen(pilot)
        await pilot.press("question_mark")
        await until(pilot, "Ctrl+B, then D")


@pytest.mark.parametrize("keys", [b"q", b"\x02d", b"\x03"], ids=["q", "ctrl+b d", "ctrl+c"])
def test_detaching_leaves_the_run_going_and_says_how_to_come_back(repo, keys):
    night = usual_night(repo)
    terminal, inside = pty.openpty()
    command = [sys.executable, "-c", "from ralph_supervisor.cli.monitor import main; main()"]
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), inside)
    with holding(night.project), subprocess.Popen(command, cwd=repo, **streams) as monitor:
        os.close(inside)
        read_until(terminal, b"RUNNING")
        os.write(terminal, keys)
        assert b"The run goes on" in read_until(terminal, b"ralph-monitor")
    os.close(terminal)
    assert monitor.returncode == 0


def read_until(terminal, words):
    seen = b""
    while words not in seen:
        seen += (more := os.read(terminal, 65536))
        assert more, seen
    return seen


def test_without_a_terminal_the_monitor_prints_the_status(repo):
    usual_night(repo).end("stopped", "You stopped it")
    assert ralph("monitor", cwd=repo).stdout.startswith("Stopped: You stopped it.")
