import asyncio
from contextlib import ExitStack

import pytest
from msgspec.structs import replace

from ralph_supervisor.agents.call import call
from ralph_supervisor.agents.events import Request
from ralph_supervisor.agents.registry import agent_for
from ralph_supervisor.masking import Mask
from ralph_supervisor.project import locate
from ralph_supervisor.settings.table import Settings
from tests.lab.responses_server import ResponsesServer


class Desk:
    """Calls agents in a real repository, and keeps the events of the last call."""

    def __init__(self, root, stream):
        self.root, self.stream = root, stream
        self.request = Request(
            prompt="Your task: Boil water", rules="Follow the recipe.", root=root
        )
        self.events = []

    def agent(self, tool, **settings):
        return agent_for(Settings(tool=tool, **settings), locate(self.root))

    def call(self, agent, *, timeout=60, stop_at=(), **request):
        """`stop_at` is the kind of event at which Ralph ends the call."""
        self.events, stop = [], asyncio.Event()

        def hear(event):
            self.events.append(event)
            if isinstance(event, stop_at):
                stop.set()

        options = {"timeout": timeout, "stop": stop, "stream": self.stream, "mask": Mask({})}
        return asyncio.run(call(agent, replace(self.request, **request), on_event=hear, **options))

    def heard(self, kind):
        return [event for event in self.events if isinstance(event, kind)]


@pytest.fixture
def desk(repo, tmp_path):
    return Desk(repo, tmp_path / "stream.jsonl")


@pytest.fixture
def openai(needs, home, monkeypatch):
    """`openai(*replies)` points the real Codex at a new scripted server."""
    needs("codex")
    with ExitStack() as servers:

        def serve(*replies, retries=0):
            server = servers.enter_context(ResponsesServer(replies))
            for name, value in server.install(home, retries).items():
                monkeypatch.setenv(name, value)
            return server

        yield serve
