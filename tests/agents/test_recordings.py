"""Streams that the real Claude Code printed; recordings/index.json says how each came about."""

import json
from datetime import UTC, datetime
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ralph_supervisor.agents import events as e
from ralph_supervisor.agents.claude.agent import Claude
from ralph_supervisor.agents.claude.stream import StreamReader
from ralph_supervisor.core.outcome import (
    Failed,
    Finished,
    Futile,
    Interrupted,
    LimitHit,
    NeedsPerson,
    Outage,
    OutOfBudget,
    SessionLost,
)
from ralph_supervisor.core.rails.quota import Reading
from ralph_supervisor.project import Project
from ralph_supervisor.settings.table import Settings

FOLDER = Path(__file__).with_name("recordings")
INDEX = json.loads((FOLDER / "index.json").read_text())["recordings"]
NOW = datetime(2027, 1, 2, 7, 30, tzinfo=UTC)
ROOT = Path("/project")
ENDINGS = {
    Finished: """
        background_task background_task_ceiling hooks http_429_retry_after http_529_fallback
        partial_messages permission_denied prompt_too_long_compacts protected_paths
        quota_five_hour_allowed quota_five_hour_allowed_api_key quota_five_hour_allowed_warning
        quota_five_hour_allowed_warning_api_key quota_overage_in_use quota_seven_day_allowed
        quota_seven_day_allowed_warning resume_after_sigkill resume_first resume_good
        sandbox_placeholders sandbox_recommended stream_input_inject stream_input_turns
        structured_output structured_output_missing subagent subagent_foreground success_tools""",
    Outage: """
        connection_refused http_429_long_retry_after http_429_subscription http_500 http_529
        no_headers_timeout quota_five_hour_rejected_api_key""",
    NeedsPerson: """
        credit_balance_low http_401_api_key http_401_subscription not_logged_in sandbox_missing
        skip_permissions_root unknown_model""",
    LimitHit: "quota_five_hour_rejected quota_mid_run quota_seven_day_rejected watchdog_quota",
    Failed: """
        auto_mode_unavailable max_turns prompt_too_long session_id_in_use sigkill_mid_tool
        sigterm_mid_tool structured_output_invalid""",
    Interrupted: "sigint_mid_stream sigint_mid_tool stream_input_interrupt",
    OutOfBudget: "max_budget",
    SessionLost: "resume_unknown",
}
EXPECTED = {name: ending for ending, names in ENDINGS.items() for name in names.split()}


def lines(name):
    return (FOLDER / f"{name}.jsonl").read_text().splitlines()


def read(name, edit=None, **fields):
    flags = INDEX[name]["flags"]
    resume = flags[flags.index("--resume") + 1] if "--resume" in flags else None
    request = e.Request(**{"prompt": "", "rules": "", "root": ROOT, "resume": resume} | fields)
    reader = Claude(Settings(), Project(ROOT, ROOT / ".git", "key")).reader(request)
    stream = [json.dumps(edit(json.loads(line))) if edit else line for line in lines(name)]
    events = [event for line in stream for event in reader.read(line)]
    return events, reader.outcome(INDEX[name]["exit_code"], INDEX[name]["stderr"], NOW)


def without(*keys):
    return lambda event: {key: value for key, value in event.items() if key not in keys}


@pytest.mark.parametrize("name", INDEX)
def test_every_recording_is_classified_rightly(name):
    events, outcome = read(name)
    futile = [event for event in events if isinstance(event, Futile)]
    assert type(futile[0] if futile else outcome.ending) is EXPECTED[name]
    assert not [event for event in events if isinstance(event, e.Unreadable)]


@pytest.mark.parametrize(
    ("name", "window", "epoch"),
    [
        ("quota_five_hour_rejected", "five_hour", 1798878417),
        ("quota_seven_day_rejected", "seven_day", 1799134021),
    ],
)
def test_a_spent_window_gives_its_reset_to_the_second(name, window, epoch):
    ending = read(name)[1].ending
    assert (ending.window, ending.resets_at.timestamp()) == (window, epoch)


def test_the_error_text_gives_the_reset_when_no_quota_event_does():
    outcome = read("quota_seven_day_rejected", without("rate_limit_info"))[1]
    assert outcome.ending.resets_at == datetime(2027, 1, 5, 7, 27, tzinfo=UTC)


def test_paid_overage_is_a_closed_window_with_overage():
    [reading] = [event for event in read("quota_overage_in_use")[0] if isinstance(event, Reading)]
    assert reading.has_overage
    assert [(w.name, w.used, w.closed) for w in reading.windows] == [
        ("five_hour", 1.02, True),
        ("seven_day", 0.05, False),
    ]


def test_a_healthy_call_closes_nothing_and_a_brief_429_is_no_reading():
    events = read("quota_five_hour_allowed_warning")[0] + read("http_429_subscription")[0]
    [reading] = [event for event in events if isinstance(event, Reading)]
    assert not reading.has_overage
    assert [(w.used, w.closed) for w in reading.windows] == [(0.93, False), (0.05, False)]


def test_a_lost_network_is_told_from_a_service_in_trouble():
    names = ("connection_refused", "no_headers_timeout", "http_500", "http_429_subscription")
    assert [read(name)[1].ending.answered for name in names] == [False, False, True, True]


@pytest.mark.parametrize("edit", [None, without("model_usage_since_last_result")])
@pytest.mark.parametrize(
    ("name", "spent", "cost"),
    [
        ("resume_first", 0, 0.006),
        ("resume_good", 0.006, 0.006),
        ("resume_after_sigkill", 0.5, 0.006),
        ("subagent", 0, 0.0144),
        ("sigint_mid_tool", 0, 0.012),
        ("quota_mid_run", 0, 0.0012),
    ],
)
def test_the_cost_is_that_of_the_call_alone(name, spent, cost, edit):
    assert read(name, edit, spent_in_session=spent)[1].cost_usd == pytest.approx(cost)


def test_an_older_cli_reports_no_running_total():
    def older(event):
        return without("model_usage_since_last_result")(event) | {"claude_code_version": "2.1.276"}

    assert read("resume_good", older, spent_in_session=0.006)[1].cost_usd == 0.012


def test_a_call_tells_its_words_tools_and_size():
    events, outcome = read("success_tools")
    assert "Bash" in [event.name for event in events if isinstance(event, e.UsedTool)]
    assert (outcome.final_message, outcome.turns) == ("Done.", 5)
    assert outcome.context_tokens == [x for x in events if isinstance(x, e.ContextSize)][-1].tokens
    assert outcome.tokens > 0
    assert outcome.output_size > len("Done.")


def test_the_clis_error_text_is_not_the_models_word():
    events, outcome = read("quota_five_hour_rejected")
    assert (outcome.final_message, outcome.output_size, outcome.turns) == ("", 0, 0)
    assert not [event for event in events if isinstance(event, e.Said)]


def test_the_models_talk_of_limits_is_no_limit():
    talk = {"result": "You've hit your 5-hour limit · resets 3am (UTC). API Error: 429"}
    assert read("success_tools", lambda event: event | talk)[1].ending == Finished()
    assert type(read("auto_mode_unavailable", lambda event: event | talk)[1].ending) is Failed


def test_too_long_a_prompt_loses_only_a_resumed_session():
    outcome = read("prompt_too_long", resume="earlier")[1]
    assert (type(outcome.ending), outcome.session) == (SessionLost, None)


def test_only_a_session_that_can_be_resumed_is_named():
    nameless = ("http_500", "resume_unknown", "sandbox_missing", "prompt_too_long")
    assert [read(name)[1].session for name in nameless] == [None] * 4
    assert read("http_500", resume="earlier")[1].session == "earlier"
    assert read("sigkill_mid_tool")[1].session == INDEX["resume_after_sigkill"]["flags"][-1]


def test_a_structured_answer_is_passed_on_and_a_missing_one_is_none():
    assert read("structured_output")[1].answer == {"done": True, "summary": "All tasks finished"}
    assert read("structured_output_missing")[1].answer is None


def test_no_rule_is_suggested_where_none_would_help():
    refusals = read("protected_paths")[1].refusals
    assert refusals
    assert {refusal.rule for refusal in refusals} == {""}


@pytest.mark.parametrize("line", ["{", "[]", "null", "\0", "[" * 100_000, "9" * 5000, "oops"])
def test_a_broken_line_is_reported_and_the_call_goes_on(line):
    reader = StreamReader(e.Request(prompt="", rules="", root=ROOT))
    assert [type(event) for event in reader.read(line)] == [e.Unreadable]
    for good in ['{"type": "from_the_future"}', *lines("resume_first")]:
        reader.read(good)
    assert reader.outcome(0, "", NOW).ending == Finished()


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=3,
)


@given(
    st.sampled_from(sorted(INDEX)),
    st.lists(JSON, min_size=1, max_size=6),
    st.randoms(use_true_random=True),
)
def test_fields_of_the_wrong_type_never_raise(name, junk, random):
    def spoil(value):
        if random.random() < 0.1:
            return random.choice(junk)
        if isinstance(value, dict):
            return {key: spoil(item) for key, item in value.items()}
        return [spoil(item) for item in value] if isinstance(value, list) else value

    outcome = read(name, spoil)[1]
    assert 0 <= outcome.cost_usd < float("inf")
    assert isinstance(outcome.final_message, str)
