"""A call of a small program that prints what Claude Code might."""

import asyncio
import json
import os
import sys

import pytest

from ralph_supervisor.agents import events as e
from ralph_supervisor.agents import stream_file
from ralph_supervisor.agents.base import Launch
from ralph_supervisor.agents.call import call, replay
from ralph_supervisor.agents.claude.stream import StreamReader
from ralph_supervisor.core.outcome import (
    Failed,
    Finished,
    Interrupted,
    Outage,
    Outcome,
    TimedOut,
)
from ralph_supervisor.masking import Mask

SECRET = "made-up-secret-value"
RESULT = {"type": "result", "subtype": "success", "result": "Done.", "total_cost_usd": 0.5}
RETRY = {"type": "system", "subtype": "api_retry", "error_status": 529, "error": "overloaded"}
HANG = "time.sleep(600)"


def reply(*blocks):
    return {"type": "assistant", "message": {"content": blocks}}


def says(words):
    return reply({"type": "text", "text": words})


class Scripted:
    name, reports_cost, reader = "scripted", True, StreamReader

    def __init__(self, root):
        self.request = e.Request(prompt="Go.", rules="", root=root)
        self.stream, self.program = root / ".ralph/logs/call.jsonl", sys.executable
        self.events = []

    def launch(self, request):
        return Launch([self.program, "-Suc", self.code], dict(os.environ), request.prompt)

    def play(self, *steps, timeout=60, stop_on=None):
        """A step is an event to print, or a line of Python."""
        lines = [
            step if isinstance(step, str) else f"print({json.dumps(step)!r})" for step in steps
        ]
        self.code = "\n".join(["import os, shutil, sys, time", *lines])
        stop = asyncio.Event()

        def on_event(event):
            self.events.append(event)
            if event == stop_on:
                stop.set()

        options = {"stream": self.stream, "mask": Mask({}, [SECRET]), "on_event": on_event}
        return asyncio.run(call(self, self.request, timeout=timeout, stop=stop, **options))


@pytest.fixture
def agent(tmp_path):
    return Scripted(tmp_path)


def test_a_secret_reaches_no_event_outcome_or_file(agent):
    cut_short = {"type": "tool_use", "name": "Bash", "input": {"command": "x" * 190 + SECRET}}
    outcome = agent.play(says(SECRET), reply(cut_short), f"sys.exit('bad key {SECRET}')")
    assert "bad key [masked]" in outcome.ending.error
    assert SECRET[:7] not in repr((outcome, agent.events)) + agent.stream.read_text()


def test_what_the_agent_says_stays_text(agent):
    odd = "a\x1b[2Jb\ud83dc"
    outcome = agent.play(says(odd), RESULT | {"result": odd, "structured_output": {"k": [odd]}})
    assert e.Said("abc") in agent.events
    assert (outcome.final_message, outcome.answer) == ("abc", {"k": ["abc"]})


def test_bytes_that_are_not_text_do_not_end_the_call(agent):
    assert agent.play(r"os.write(1, b'\xff\xfe\n')", RESULT).ending == Finished()


def test_the_stream_outlives_its_folder(agent):
    wait = f"while not os.path.getsize({str(agent.stream)!r}): time.sleep(0.01)"
    agent.play(says("Before."), wait, "shutil.rmtree('.ralph')", RESULT)
    assert list(map(json.loads, agent.stream.read_text().splitlines()))[1:] == [RESULT]


def test_a_huge_stream_keeps_its_start_and_its_result(agent, monkeypatch):
    monkeypatch.setattr(stream_file, "HEAD_BYTES", 5000)
    monkeypatch.setattr(stream_file, "TAIL_BYTES", 1000)
    agent.play(
        says("First."), f"for _ in range(2000): print({json.dumps(says('More.'))!r})", RESULT
    )
    assert agent.stream.stat().st_size < 6100
    assert "First." in agent.stream.read_text()
    assert replay(agent, agent.request, agent.stream).cost_usd == 0.5


@pytest.mark.parametrize(
    ("steps", "ending"),
    [
        ([says("Hm.")], TimedOut()),
        ([RETRY], Outage("529 overloaded", answered=True)),
        ([RETRY | {"error_status": None}], Outage("no answer", answered=False)),
        ([RETRY, says("Back.")], TimedOut()),
        ([RESULT], Finished()),
    ],
)
def test_a_timeout_is_held_against_the_agent_only_if_it_was_working(agent, steps, ending):
    assert agent.play(*steps, HANG, timeout=1.5).ending == ending


def test_a_stopped_call_replays_as_it_ended(agent):
    outcome = agent.play(says("Half."), HANG, stop_on=e.Said("Half."))
    assert (outcome.ending, outcome.final_message) == (Interrupted(), "Half.")
    assert replay(agent, agent.request, agent.stream) == outcome


def test_a_missing_stream_replays_as_interrupted(agent):
    assert replay(agent, agent.request, agent.stream) == Outcome(ending=Interrupted())


@pytest.mark.parametrize("mode", [None, 0o644, 0o755], ids=["gone", "unfinished", "empty"])
def test_a_program_that_is_being_updated_is_tried_again(agent, tmp_path, mode):
    agent.program = str(tmp_path / "claude")
    if mode:
        (tmp_path / "claude").touch(mode)
    outcome = agent.play()
    assert (type(outcome.ending), outcome.was_cut_short) == (Failed, True)
    assert agent.program in outcome.ending.error
