"""The real Codex CLI against a scripted model."""

import json
import subprocess
import time
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ralph_supervisor.agents.call import replay
from ralph_supervisor.agents.codex.stream import CodexReader
from ralph_supervisor.agents.events import Request, Retrying, Said, UsedTool
from ralph_supervisor.core.outcome import (
    Failed,
    Finished,
    Interrupted,
    LimitHit,
    NeedsPerson,
    Outage,
    SessionLost,
)
from ralph_supervisor.core.rails.quota import FIVE_HOUR, WEEKLY, Reading
from ralph_supervisor.errors import RalphError
from tests.lab.responses_server import Reply, error, patch, quota, shell, text


@pytest.fixture
def codex(desk):
    return desk.agent("codex")


def test_a_call_edits_the_project_and_shows_each_step_once(desk, codex, openai):
    server = openai(shell("echo 100 > heat"), patch("*** Add File: pot\n+water"), text("Boiled."))
    outcome = desk.call(codex)
    assert (outcome.ending, outcome.final_message) == (Finished(), "Boiled.")
    assert [(desk.root / name).read_text() for name in ("heat", "pot")] == ["100\n", "water\n"]
    assert [tool.name for tool in desk.heard(UsedTool)] == ["Shell", "Edit"]
    assert desk.heard(Said) == [Said("Boiled.")]
    assert (outcome.tokens, outcome.turns, server.strays) == (360, 3, [])


def test_the_rules_model_and_effort_reach_the_model_as_written(desk, openai):
    rules = 'Say "好" 🍳,\n\tnot C:\\new or $HOME.'
    server = openai(text("ok"))
    desk.call(desk.agent("codex"), effort="high", rules=rules, model="small-model")
    (request,) = server.requests
    assert (request["model"], request["reasoning"]["effort"]) == ("small-model", "high")
    assert any(part.startswith(rules) for part in words(request, "developer"))
    assert words(request, "user")[-1] == "Your task: Boil water"


def test_a_resumed_call_has_the_history_and_counts_only_its_own_tokens(desk, codex, openai):
    openai(text("The pot is blue.", input_tokens=5000))
    first = desk.call(codex)
    server = openai(shell("touch lid"), text("Still blue.", input_tokens=6000, cached_tokens=5000))
    second = desk.call(codex, resume=first.session)
    assert words(server.requests[0], "assistant") == ["The pot is blue."]
    assert (second.session, second.context_tokens) == (first.session, 6000)
    assert (first.tokens, second.tokens) == (5020, 1140)
    assert (first.cache_read_tokens, second.cache_read_tokens) == (0, 5000)
    assert (desk.root / "lid").exists()


def test_a_session_that_codex_has_lost_is_left(desk, codex, openai):
    openai()
    outcome = desk.call(codex, resume="0199a213-81c0-7800-8aa1-bbab2a035a53")
    assert isinstance(outcome.ending, SessionLost)
    assert outcome.session is None


def test_a_full_context_leaves_the_session_and_fails_a_fresh_one(desk, codex, openai):
    openai(text("ok"), error(200, code="context_length_exceeded"))
    session = desk.call(codex).session
    assert isinstance(desk.call(codex, resume=session).ending, SessionLost)
    assert isinstance(desk.call(codex).ending, Failed)


def test_codex_commits_only_once_permission_checks_are_skipped(desk, codex, openai):
    commit = shell("git commit --allow-empty -m Boil")
    openai(commit, text("ok"))
    free = desk.call(desk.agent("codex", skip_permissions=True))
    server = openai(commit, text("ok"))
    desk.call(codex, resume=free.session)
    log = subprocess.check_output(["git", "log", "--format=%s"], cwd=desk.root, text=True)
    assert (log, len(server.requests)) == ("Boil\n", 2)


def test_the_quota_is_read_after_a_good_call(desk, codex, openai):
    openai(text("ok", headers=quota(five_hour=85, weekly=40)))
    desk.call(codex)
    (reading,) = desk.heard(Reading)
    seen = [(window.name, window.used, window.closed) for window in reading.windows]
    assert seen == [(FIVE_HOUR, 0.85, False), (WEEKLY, 0.4, False)]


@pytest.mark.parametrize(("used", "window"), [((100, 5), FIVE_HOUR), ((5, 100), WEEKLY)])
def test_a_usage_limit_names_its_window_and_exact_reset(desk, codex, openai, used, window):
    reset = int(time.time()) + 3000
    headers = quota(*used, resets_at=reset)
    openai(shell("true"), error(429, type="usage_limit_reached", resets_at=reset, headers=headers))
    outcome = desk.call(codex)
    assert (outcome.ending.window, outcome.ending.resets_at.timestamp()) == (window, reset)
    assert (outcome.tokens, bool(outcome.session)) == (120, True)


@pytest.mark.parametrize(("wait", "window"), [(600, FIVE_HOUR), (300_000, WEEKLY)])
def test_a_reset_given_only_in_words_is_never_early(desk, codex, openai, wait, window):
    reset = int(time.time()) + wait
    openai(error(429, type="usage_limit_reached", resets_at=reset))
    ending = desk.call(codex).ending
    assert ending.window == window
    assert 0 <= ending.resets_at.timestamp() - reset <= 60


@pytest.mark.parametrize(
    ("reply", "ending"),
    [
        (error(429, type="usage_limit_reached"), LimitHit),
        (error(429), Outage),
        (error(500), Outage),
        (error(502), Outage),
        (error(503, code="server_is_overloaded"), Outage),
        (error(200, code="rate_limit_exceeded"), Outage),
        (error(200, code="server_error"), Outage),
        (error(403), NeedsPerson),
        (error(429, type="usage_not_included"), NeedsPerson),
        (error(200, code="insufficient_quota"), NeedsPerson),
        (error(404, "The model `x` does not exist", code="model_not_found"), NeedsPerson),
        (error(400, "The 'x' model is not supported with this account."), NeedsPerson),
        (error(400, "Something new."), Failed),
        (text("You've hit your usage limit. unexpected status 401"), Finished),
    ],
)
def test_each_answer_of_the_service_gets_the_right_ending(desk, codex, openai, reply, ending):
    openai(reply)
    assert isinstance(desk.call(codex).ending, ending)


def test_a_bad_key_ends_the_call_without_sitting_through_retries(desk, codex, openai):
    openai(error(401, "Incorrect API key provided"), retries=100)
    ending = desk.call(codex).ending
    assert isinstance(ending, NeedsPerson)
    assert "codex login" in ending.error


def test_a_lost_network_is_an_outage_that_ralph_waits_out_itself(desk, codex, openai):
    openai(retries=1).__exit__()
    outcome = desk.call(codex)
    assert (type(outcome.ending), outcome.ending.answered) == (Outage, False)
    assert [retry.answered for retry in desk.heard(Retrying)] == [False]
    assert (outcome.session, outcome.output_size) == (None, 0)


def test_a_stopped_call_keeps_its_session_and_replays_the_same(desk, codex, openai):
    openai(shell("true"), Reply(stall=True))
    outcome = desk.call(codex, stop_at=UsedTool)
    assert outcome.ending == Interrupted()
    assert replay(codex, desk.request, desk.stream).session == outcome.session is not None


def test_a_review_is_structured_and_read_only_whatever_the_permissions(desk, openai):
    note = {"type": "object", "properties": {"met": {"type": "boolean"}}}
    schema = {"type": "object", "properties": {"notes": {"type": "array", "items": note}}}
    server = openai(shell("touch stain"), text('{"notes": [{"met": false}]}'), text("Looks fine."))
    codex = desk.agent("codex", skip_permissions=True)
    outcome = desk.call(codex, schema=schema)
    assert (outcome.answer, outcome.session) == ({"notes": [{"met": False}]}, None)
    assert (outcome.tokens, (desk.root / "stain").exists()) == (240, False)
    assert server.requests[0]["text"]["format"]["schema"] == schema
    assert desk.call(codex, schema=schema).answer is None


def test_the_account_says_who_pays(needs, codex, monkeypatch):
    needs("codex")
    with pytest.raises(RalphError, match="codex login"):
        codex.account()
    subprocess.run(["codex", "login", "--with-api-key"], input=b"made-up-key", check=True)
    stored = codex.account()
    monkeypatch.setenv("CODEX_API_KEY", "another-made-up-key")
    given = codex.account()
    assert (stored.payer, stored.overriding_variable) == ("api_key", "")
    assert (given.payer, given.overriding_variable) == ("api_key", "CODEX_API_KEY")
    assert stored.key != given.key


def test_a_provider_of_the_users_own_needs_its_key_but_no_login(codex, openai, monkeypatch):
    openai()
    assert codex.account().payer == "gateway"
    monkeypatch.delenv("SCRIPTED_API_KEY")
    with pytest.raises(RalphError, match="SCRIPTED_API_KEY"):
        codex.account()


def test_a_broken_configuration_is_named_with_its_line(codex, openai, home):
    openai()
    (home / ".codex/config.toml").write_text("\nmodel = oops\n")
    with pytest.raises(RalphError, match=r"config\.toml.*line 2"):
        codex.account()


KINDS = "thread.started turn.started item.started item.completed error turn.completed turn.failed"
VALUES = st.recursive(
    st.none() | st.floats() | st.text() | st.sampled_from(["agent_message", "file_change", "**"]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["type", "text", "changes", "message"]), inner)
    ),
    max_leaves=4,
)
EVENTS = st.fixed_dictionaries(
    {"type": st.sampled_from(KINDS.split())},
    optional=dict.fromkeys(["item", "error", "usage", "message", "thread_id"], VALUES),
)


@given(lines=st.lists(EVENTS.map(json.dumps) | st.text(), max_size=6))
def test_no_stream_is_finished_without_saying_so(tmp_path_factory, lines):
    folder = tmp_path_factory.getbasetemp()
    reader = CodexReader(Request(prompt="", rules="", root=folder), folder)
    for line in lines:
        list(reader.read(line))
    ending = reader.outcome(0, "", datetime.now(UTC)).ending
    assert ending != Finished() or any("turn.completed" in line for line in lines)


def words(request, role):
    messages = [item for item in request["input"] if item.get("role") == role]
    return [part["text"] for message in messages for part in message.get("content", ())]
