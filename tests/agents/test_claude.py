"""The real Claude Code against a scripted model."""

import json
import os
import subprocess
from dataclasses import replace

import pytest

from ralph_supervisor.agents import events as e
from ralph_supervisor.agents.claude.account import configured_variables
from ralph_supervisor.core.outcome import Failed, Finished, NeedsPerson, OutOfBudget, SessionLost
from ralph_supervisor.core.rails.quota import Reading
from ralph_supervisor.errors import RalphError
from tests.lab import model_server
from tests.lab.model_server import ModelServer, error, quota, text, tool

SIX = {"Bash", "Read", "Edit", "Write", "Glob", "Grep"}
ONE_DOLLAR = {"input_tokens": 0, "output_tokens": 50_000}
MODEL = "claude-opus-5-6"


def test_a_resumed_call_has_the_history_the_same_rules_and_its_own_cost(claude):
    first = claude.play([text("One.", usage=ONE_DOLLAR)], prompt="先做这个", model=MODEL)
    system = claude.requests[0].body["system"][1:]
    resumed = {"resume": first.session, "spent_in_session": first.cost_usd, "model": MODEL}
    second = claude.play([text("Two.", usage=ONE_DOLLAR)], **resumed)
    assert (second.ending, second.session) == (Finished(), first.session)
    assert first.cost_usd > 0
    assert (second.cost_usd, second.tokens) == (pytest.approx(first.cost_usd), 50_000)
    assert "先做这个" in str(claude.requests[0].body["messages"])
    assert "Be brief." in str(system)
    assert claude.requests[0].body["system"][1:] == system


def test_what_a_killed_call_spent_is_counted_once_it_is_known(claude):
    dying = replace(tool("Bash", command="kill $CLAUDE_PID; sleep 60"), usage=ONE_DOLLAR)
    claude.settings = {"allowed_tools": ("Bash",)}
    first = claude.use(dying, model=MODEL)
    resumed = {"resume": first.session, "spent_in_session": first.cost_usd, "model": MODEL}
    second = claude.play([text("Back.", usage=ONE_DOLLAR)], **resumed)
    assert type(first.ending) is Failed
    assert first.cost_usd + second.cost_usd == pytest.approx(2)  # both at $20 a million tokens


def test_a_session_that_is_unknown_or_rejected_is_lost(claude):
    unknown = claude.play([], resume="00000000-0000-4000-8000-000000000000")
    session = claude.play([text("One.")]).session
    rejected = claude.play([error(400, "messages.1: unexpected role", repeat=True)], resume=session)
    assert [(type(o.ending), o.session) for o in (unknown, rejected)] == [(SessionLost, None)] * 2


def test_a_prompt_that_opens_with_a_slash_is_only_text(claude):
    assert claude.play([text("Read.")], prompt="/clear the table").final_message == "Read."


def test_a_bad_key_ends_the_call_without_the_retries(claude):
    ending = claude.play([error(401, "invalid x-api-key", repeat=True)]).ending
    assert type(ending) is NeedsPerson
    assert len(claude.requests) <= 3


def test_a_subscription_gets_its_chance_to_renew_a_token(claude):
    claude.subscription = True
    assert claude.play([error(401, "expired"), text("In.")]).ending == Finished()


def test_a_spent_window_is_not_slept_through_inside_the_cli(claude, monkeypatch):
    monkeypatch.setenv("CLAUDE_CODE_RETRY_WATCHDOG", "1")
    claude.subscription = True
    spent = error(429, headers=quota("rejected", utilization=1.0), repeat=True)
    ending = claude.play([spent]).ending
    [reading] = [event for event in claude.events if isinstance(event, Reading)]
    assert (ending.window, ending.resets_at) == ("five_hour", reading.windows[0].resets_at)
    assert "CLAUDE_CODE_RETRY_WATCHDOG" not in claude.agent().launch(claude.request()).env


def test_the_budget_ends_a_call(claude):
    costly = replace(tool("Bash", command="ls"), usage=ONE_DOLLAR, repeat=True)
    assert claude.play([costly], budget_usd=1e-9).ending == OutOfBudget()


def test_the_effort_and_the_fallback_model_are_passed_on(claude):
    claude.settings = {"fallback_model": "sonnet"}
    outcome = claude.play(
        lambda request: text("Here.") if "sonnet" in request.body["model"] else error(529),
        model="opus",
        effort="low",
    )
    assert outcome.ending == Finished()
    assert claude.requests[0].body["output_config"]["effort"] == "low"


def test_a_request_is_at_most_half_the_clis_default(claude):
    claude.play([text("Hello.")])
    with ModelServer([text("Hello.")]) as server:
        environment = os.environ | server.env()
        subprocess.run(["claude", "-p"], input=b"Go.", cwd=claude.root, env=environment, check=True)
    ours, default = (len(json.dumps(each[0].body)) for each in (claude.requests, server.requests))
    assert claude.tools() == SIX
    assert ours <= default / 2


def test_named_tools_and_skills_are_offered_too(claude):
    skill = claude.root / ".claude/skills/bake/SKILL.md"
    skill.parent.mkdir(parents=True)
    skill.write_text("---\nname: bake\ndescription: Bakes.\n---\nBake.\n")
    claude.settings = {"allowed_tools": ("MultiEdit", "WebFetch(domain:example.com)", "mcp__db")}
    claude.play([text("Hello.")], allow=("WebSearch",))
    assert claude.tools() == SIX | {"ToolSearch", "Skill"}
    assert all(name in str(claude.requests[0].body) for name in ("WebFetch", "WebSearch"))


def test_all_tools_can_be_asked_for(claude):
    claude.settings = {"claude_tools": "all"}
    claude.play([text("Hello.")])
    assert claude.tools() - SIX


def test_a_call_for_a_structured_answer_can_only_read(claude):
    claude.settings = {"allowed_tools": ("Bash", "Write"), "skip_permissions": True}
    schema = {"type": "object", "properties": {"met": {"type": "boolean"}}, "required": ["met"]}
    write = tool("Write", file_path=str(claude.root / "a.txt"), content="a")
    outcome = claude.use(write, "touch a.txt", tool("StructuredOutput", met=True), schema=schema)
    assert claude.tools() == {"Read", "Glob", "Grep", "StructuredOutput"}
    assert (outcome.answer, outcome.session) == ({"met": True}, None)
    assert not (claude.root / "a.txt").exists()


def test_the_command_may_have_arguments(claude):
    claude.settings = {"claude_command": ("env", "FLAVOUR=mint", "claude")}
    claude.use("python3 -c \"import os; print(os.environ['FLAVOUR'])\"")
    assert claude.results() == ["mint"]
    assert claude.agent().account().payer == "api_key"


def test_permissions_are_skipped_for_those_who_ask(claude, monkeypatch):
    monkeypatch.setenv("IS_SANDBOX", "1")
    claude.settings = {"skip_permissions": True}
    assert claude.use("for n in 1; do touch ../outside-$n; done").refusals == ()
    assert (claude.root.parent / "outside-1").exists()


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"skip_permissions": True}, "as root.*IS_SANDBOX=1"),
        ({"skip_permissions": True, "sandbox": True}, "past the sandbox"),
        ({"sandbox": True, "claude_command": ("claude", "--settings", "a.json")}, "replace the"),
        ({"effort": "hihg"}, "low, medium, high"),
        ({"claude_command": ("no-such-claude",)}, "no-such-claude: not found.*npm install"),
        ({"claude_command": ("true",)}, "does not answer as Claude Code"),
        ({"claude_command": ("sh", "-c", "echo '2.1.58 (Claude Code)'")}, r"2\.1\.58.*2\.1\.259"),
        ({}, "not logged in.*claude auth login"),
    ],
)
def test_what_cannot_work_is_refused_at_the_start(claude, monkeypatch, settings, words):
    monkeypatch.setattr(os, "geteuid", lambda: 0)
    claude.settings = settings
    with pytest.raises(RalphError, match=words):
        claude.agent().account()


GATEWAY = {"ANTHROPIC_BASE_URL": "http://127.0.0.1:9", "ANTHROPIC_AUTH_TOKEN": "made-up-3"}


@pytest.mark.parametrize(
    ("variables", "payer", "overriding"),
    [
        ({"ANTHROPIC_API_KEY": "made-up-1"}, "api_key", ""),
        ({"CLAUDE_CODE_OAUTH_TOKEN": "made-up-2", "ANTHROPIC_API_KEY": ""}, "subscription", ""),
        (
            {"CLAUDE_CODE_OAUTH_TOKEN": "made-up-2", "ANTHROPIC_API_KEY": "made-up-1"},
            "api_key",
            "ANTHROPIC_API_KEY",
        ),
        (GATEWAY, "gateway", ""),
        ({"CLAUDE_CODE_USE_BEDROCK": "1"}, "gateway", ""),
        ({"CLAUDE_CODE_USE_VERTEX": "1"}, "gateway", ""),
    ],
)
def test_it_knows_who_pays(claude, monkeypatch, variables, payer, overriding):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    account = claude.agent().account()
    assert (account.payer, account.overriding_variable) == (payer, overriding)
    assert "made-up" not in account.key


def test_a_key_that_beats_a_stored_login_is_named(claude, home, monkeypatch):
    login = {"accessToken": "made-up", "expiresAt": 4102444800000, "scopes": ["user:inference"]}
    (home / ".claude").mkdir()
    (home / ".claude/.credentials.json").write_text(json.dumps({"claudeAiOauth": login}))
    stored = claude.agent().account()
    monkeypatch.setenv("ANTHROPIC_API_KEY", "made-up-1")
    keyed = claude.agent().account()
    assert (stored.payer, keyed.overriding_variable) == ("subscription", "ANTHROPIC_API_KEY")
    assert stored.key != keyed.key


def test_a_gateway_in_claude_codes_own_settings_counts(claude, home):
    (home / ".claude").mkdir()
    (home / ".claude/settings.json").write_text(json.dumps({"env": GATEWAY}))
    assert claude.agent().account().payer == "gateway"


@pytest.mark.parametrize("logged_in", [True, False])
@pytest.mark.parametrize(
    ("name", "settings", "payer"),
    [
        ("sub/.claude/settings.json", {"env": {"ANTHROPIC_API_KEY": "made-up-1"}}, "api_key"),
        (".claude/settings.local.json", {"env": {"ANTHROPIC_API_KEY": "made-up-1"}}, "api_key"),
        ("sub/.claude/settings.local.json", {"env": GATEWAY}, "gateway"),
        ("sub/.claude/settings.json", {"env": {"CLAUDE_CODE_USE_BEDROCK": "1"}}, "gateway"),
        ("sub/.claude/settings.json", {"apiKeyHelper": "echo made-up-1"}, "api_key"),
    ],
)
def test_a_key_in_the_projects_settings_pays(claude, monkeypatch, name, settings, payer, logged_in):
    claude.enter("sub")
    (claude.top / name).parent.mkdir()
    (claude.top / name).write_text(json.dumps(settings))
    if logged_in:
        monkeypatch.setenv("CLAUDE_CODE_OAUTH_TOKEN", "made-up-2")
    assert claude.agent().account().payer == payer
    assert configured_variables(claude.root) == settings.get("env", {})
    if logged_in and payer == "api_key":
        claude.subscription = True
        claude.check_out()
        assert claude.play([text("Hello.")]).paid_by_key


def test_a_subscription_is_no_key(claude):
    claude.subscription = True
    assert not claude.play([text("Hello.", headers=quota())]).paid_by_key


def test_a_plan_without_a_quota_is_metered(claude):
    claude.subscription = True
    assert claude.play([text("Hello.")]).paid_by_key
    assert not claude.play([error(401, "expired", repeat=True)]).paid_by_key


def test_each_call_counts_its_own_use_of_the_cache(claude):
    usage = {"cache_read_input_tokens": 900, "cache_creation_input_tokens": 70}
    first = claude.play([replace(tool("Bash", command="ls"), usage=usage), text("1", usage=usage)])
    second = claude.play([text("2", usage=usage)], resume=first.session)
    counts = [(each.cache_read_tokens, each.cache_written_tokens) for each in (first, second)]
    assert counts == [(1800, 140), (900, 70)]


@pytest.mark.parametrize("resumed", [False, True])
def test_a_refusal_by_the_models_safeguards_is_the_tasks_own(claude, monkeypatch, resumed):
    session = claude.play([text("One.")]).session if resumed else None
    usual = model_server._message
    monkeypatch.setattr(model_server, "_message", lambda *a: usual(*a) | {"stop_reason": "refusal"})
    outcome = claude.play([model_server.Reply(repeat=True)], resume=session)
    assert outcome.declined
    assert (outcome.ending, outcome.was_cut_short) == (Failed(outcome.declined), False)


def test_a_spend_limit_in_the_middle_of_a_call_needs_a_person(claude):
    words = "You have reached your specified API usage limits. You will regain access on 2099-02-01"
    ending = claude.play([tool("Bash", command="ls"), error(400, words, repeat=True)]).ending
    assert type(ending) is NeedsPerson
    assert words in ending.error


def test_missing_cloud_credentials_need_a_person(claude, monkeypatch):
    for name, value in {
        "CLAUDE_CODE_USE_BEDROCK": "1",
        "ANTHROPIC_BEDROCK_BASE_URL": "http://127.0.0.1:9",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_REGION": "us-east-1",
        "CLAUDE_CODE_MAX_RETRIES": "0",
    }.items():
        monkeypatch.setenv(name, value)
    ending = claude.play([]).ending
    assert type(ending) is NeedsPerson
    assert "Could not load AWS credentials" in ending.error


@pytest.mark.parametrize(
    "command",
    ["cat ~/why >&2; exit 2", """echo '{"continue": false, "stopReason": "no notes"}'"""],
)
def test_a_hook_that_blocks_the_prompt_needs_a_person(claude, home, command):
    hooks = {"UserPromptSubmit": [{"hooks": [{"type": "command", "command": command}]}]}
    (home / "why").write_text("no notes")
    (claude.root / ".claude").mkdir()
    (claude.root / ".claude/settings.json").write_text(json.dumps({"hooks": hooks}))
    outcome = claude.play([], prompt="Say TASK_DONE: true")
    assert type(outcome.ending) is NeedsPerson
    assert "no notes" in outcome.ending.error
    assert "TASK_DONE" not in repr(outcome)


def test_a_tool_use_is_shown_without_the_projects_own_path(claude):
    claude.use(tool("Write", file_path=f"{claude.root}/src/cups.py", content="x"))
    assert e.UsedTool("Write", "src/cups.py") in claude.events
