import asyncio
import os
import shutil
import subprocess

import pytest

from ralph_supervisor.agents.call import call
from ralph_supervisor.agents.events import Request
from ralph_supervisor.agents.registry import agent_for
from ralph_supervisor.agents.surroundings import carry_notes
from ralph_supervisor.git.storage import state_folder
from ralph_supervisor.masking import Mask
from ralph_supervisor.project import locate
from ralph_supervisor.settings.table import Settings
from tests.lab.model_server import ModelServer, Reply, text, tool


class Bench:
    """The real Claude Code in a scratch project, against a scripted model on loopback."""

    def __init__(self, root, monkeypatch):
        self.root, self.monkeypatch = root, monkeypatch
        self.project, self.top = locate(root), root
        self.settings, self.subscription, self.timeout = {}, False, 90
        self.stream = root.parent / "stream.jsonl"
        self.events, self.requests = [], []

    def enter(self, folder):
        """Makes a subfolder the project."""
        self.root /= folder
        self.root.mkdir(parents=True, exist_ok=True)
        self.project = locate(self.root, here=True)

    def check_out(self, number=1):
        """Moves the agent to a copy of the repository, and gives that copy's top."""
        copy = state_folder() / f"checkouts/0a/{number}" / self.top.name
        shutil.copytree(self.top, copy, symlinks=True)
        carry_notes(self.top, copy)
        self.root = copy / self.project.root.relative_to(self.top)
        return copy

    def agent(self):
        return agent_for(Settings(**self.settings), self.project)

    def request(self, **fields):
        return Request(**{"prompt": "Go.", "rules": "Be brief.", "root": self.root} | fields)

    def play(self, script, **fields):
        with ModelServer(script) as server:
            for name, value in server.env(subscription=self.subscription).items():
                self.monkeypatch.setenv(name, value)
            self.requests = server.requests
            return asyncio.run(
                call(
                    self.agent(),
                    self.request(**fields),
                    timeout=self.timeout,
                    stop=asyncio.Event(),
                    stream=self.stream,
                    mask=Mask(os.environ),
                    on_event=self.events.append,
                )
            )

    def use(self, *uses, **fields):
        """Has the model run these commands or use these tools."""
        script = [use if isinstance(use, Reply) else tool("Bash", command=use) for use in uses]
        return self.play([*script, text("Done.")], **fields)

    def results(self):
        """What each tool use gave the model."""
        return [
            str(block["content"])
            for message in self.requests[-1].body["messages"]
            for block in message["content"]
            if isinstance(block, dict) and block["type"] == "tool_result"
        ]

    def tools(self):
        return {each["name"] for each in self.requests[0].body["tools"]} - {
            "DeferredToolPlaceholder"
        }

    def shell(self, command):
        done = subprocess.run(command, shell=True, cwd=self.root, check=True, capture_output=True)
        return done.stdout.decode()


@pytest.fixture
def claude(needs, repo, monkeypatch):
    needs("claude")
    return Bench(repo.rename(repo.with_name("厨房 (copy) 2")).resolve(), monkeypatch)
