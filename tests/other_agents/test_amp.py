"""Amp against streams of its documented shape, and the real program where that needs no service."""

import json
import os
import subprocess
from datetime import UTC, datetime
from pathlib import Path

import pytest
from msgspec.structs import replace

from ralph_supervisor.agents.events import ContextSize, Said, UsedTool
from ralph_supervisor.core.outcome import (
    Failed,
    Finished,
    NeedsPerson,
    Outage,
    Refusal,
    SessionLost,
)
from ralph_supervisor.errors import RalphError
from tests.lab.responses_server import ResponsesServer, error

THREAD = "T-5928a90d-d53b-488f-a829-4e36442142ee"
INIT = {"type": "system", "subtype": "init", "cwd": "/soup", "tools": ["Bash"], "mcp_servers": []}


def reply(block, parent=None):
    usage = {"input_tokens": 10, "cache_read_input_tokens": 900, "output_tokens": 5}
    message = {"type": "message", "role": "assistant", "content": [block], "usage": usage}
    return {"type": "assistant", "message": message, "parent_tool_use_id": parent}


def result(**fields):
    failed = "error" in fields
    subtype = "error_during_execution" if failed else "success"
    return {"type": "result", "subtype": subtype, "is_error": failed, "num_turns": 2, **fields}


@pytest.fixture
def amp(desk):
    return desk.agent("amp")


@pytest.fixture
def plays(tmp_path, monkeypatch):
    """Puts an `amp` on PATH that prints these events."""

    def install(*events):
        lines = "\n".join(json.dumps({**event, "session_id": THREAD}) for event in events)
        (tmp_path / "amp").write_text(f"#!/bin/sh\ncat > heard\ncat <<'END'\n{lines}\nEND\n")
        (tmp_path / "amp").chmod(0o755)
        monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)

    return install


@pytest.fixture
def settings_file(home):
    (home / ".config/amp").mkdir(parents=True)
    return home / ".config/amp/settings.json"


@pytest.fixture
def service(needs, monkeypatch):
    """The real Amp, with a loopback service that gives one answer to everything."""
    # Unless npm runs install scripts, the program is only in the package for this platform.
    for program in Path(needs("amp")).resolve().parent.glob("../../cli-*/amp"):
        monkeypatch.setenv("PATH", str(program.parent), prepend=os.pathsep)
    with ResponsesServer([]) as server:
        monkeypatch.setenv("AMP_URL", server.url)
        monkeypatch.setenv("AMP_API_KEY", "made-up-key")
        monkeypatch.setenv("AMP_SKIP_UPDATE_CHECK", "1")
        monkeypatch.setenv("HTTPS_PROXY", server.url)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        yield server


def given_settings(agent, request):
    argv = agent.launch(request).argv
    return Path(argv[argv.index("--settings-file") + 1])


def test_a_call_gives_its_words_tools_tokens_and_thread(desk, amp, plays):
    plays(
        INIT,
        reply({"type": "tool_use", "id": "t1", "name": "Bash", "input": {"cmd": "make soup"}}),
        {
            "type": "user",
            "message": {"content": [{"type": "tool_result", "content": "overloaded"}]},
        },
        reply({"type": "text", "text": "Boiled."}),
        result(result="Boiled.", permission_denials=["git push"]),
    )
    outcome = desk.call(amp)
    assert (outcome.ending, outcome.final_message) == (Finished(), "Boiled.")
    assert (outcome.session, outcome.tokens, outcome.context_tokens) == (THREAD, 30, 910)
    assert outcome.refusals == (Refusal("git push", ""),)
    size = ContextSize(910)
    assert desk.events == [size, UsedTool("Bash", "make soup"), size, Said("Boiled.")]
    assert (desk.root / "heard").read_text() == "Follow the recipe.\n\nYour task: Boil water\n"


@pytest.mark.parametrize(
    ("message", "ending"),
    [
        ("Out of credits", NeedsPerson),
        ("Unauthorized", NeedsPerson),
        ("Model provider overloaded", Outage),
        (f"Thread {THREAD} not found", SessionLost),
        ("Context window limit reached", SessionLost),
        ("Something new", Failed),
    ],
)
def test_each_error_result_gets_the_right_ending(desk, amp, message, ending):
    reader = amp.reader(replace(desk.request, resume=THREAD))
    reader.read(json.dumps(result(error=message)))
    assert isinstance(reader.outcome(1, "", datetime.now(UTC)).ending, ending)


def test_permission_checks_are_skipped_only_when_asked(desk, amp, settings_file):
    settings_file.write_text('{"amp.dangerouslyAllowAll": true}')
    assert "--dangerously-allow-all" not in amp.launch(desk.request).argv
    settings = json.loads(given_settings(amp, desk.request).read_text())
    assert settings["amp.dangerouslyAllowAll"] is False
    free = desk.agent("amp", skip_permissions=True)
    assert "--dangerously-allow-all" in free.launch(desk.request).argv


def test_the_users_settings_are_kept_as_people_write_them(desk, amp, settings_file):
    settings_file.write_text(
        '\ufeff// mine\r\n{"amp.proxy": "http://a/*,]*/", /* why\r\n */\r\n'
        '"amp.permissions": [{"tool": "*", "action": "ask"}, // last\r\n],}'
    )
    given = given_settings(amp, desk.request)
    settings = json.loads(given.read_text())
    assert settings["amp.proxy"] == "http://a/*,]*/"
    assert settings["amp.permissions"][0] == {"tool": "*", "action": "ask"}
    assert given.parent.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize(("text", "why"), [("/*\n*/ {\noops}", "line 3"), ("[]", "an object")])
def test_broken_settings_are_refused_at_the_start(amp, plays, settings_file, text, why):
    plays()
    settings_file.write_text(text)
    with pytest.raises(RalphError, match=f"settings.json.*{why}"):
        amp.account()


def test_the_real_amp_reads_the_rules_as_meant(desk, service):
    amp = desk.agent("amp", extra_allowed_tools=("Bash(docker compose *)",))
    file = given_settings(amp, replace(desk.request, check_commands=("taste (twice)",)))

    def verdict(command):
        argv = ["amp", "--settings-file", file, "permissions", "test", "shell_command"]
        said = subprocess.run([*argv, "--command", command], capture_output=True, text=True).stdout
        return said.partition("action: ")[2].split()[0]

    allowed = ["git status", "git commit -m soup", "docker compose up", "taste (twice)"]
    refused = ["git push", "git add . && git reset --hard", "docker rm pot"]
    assert [verdict(command) for command in allowed + refused] == 4 * ["allow"] + 3 * ["reject"]


@pytest.mark.parametrize(
    ("status", "ending"), [(401, NeedsPerson), (402, NeedsPerson), (429, Outage), (500, Outage)]
)
def test_the_real_amp_takes_the_flags_and_its_errors_are_understood(desk, service, status, ending):
    service.otherwise = error(status)
    amp = desk.agent("amp")
    outcome = desk.call(amp, resume=THREAD, effort="high")
    if isinstance(outcome.ending, SessionLost):
        outcome = desk.call(amp)
    assert isinstance(outcome.ending, ending)


def test_the_real_amp_without_a_login_is_refused(desk, amp, service, monkeypatch):
    service.otherwise = error(401)
    monkeypatch.delenv("AMP_API_KEY")
    with pytest.raises(RalphError, match="amp login"):
        amp.account()
    assert "amp login" in desk.call(amp).ending.error


def test_the_real_amp_without_a_network_is_waited_for(desk, service):
    service.__exit__()
    amp = desk.agent("amp", skip_permissions=True)
    assert amp.account().payer == "unknown"
    assert desk.call(amp).ending.answered is False
