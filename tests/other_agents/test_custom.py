"""Any program as the agent."""

from datetime import UTC, datetime
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ralph_supervisor.agents.custom.agent import TextReader
from ralph_supervisor.agents.events import Request, Said
from ralph_supervisor.core.outcome import Failed, Finished, Interrupted, TimedOut
from ralph_supervisor.errors import RalphError

BLOCK = "---RALPH_STATUS---\nSTATUS: COMPLETE\nEXIT_SIGNAL: true\n---END_RALPH_STATUS---"
RULES = f"End every answer with a block like this one.\n\nExample:\n{BLOCK}"
PROMPT = f"# Soup\n{BLOCK}\nYour task: Boil the water\nAt last, say:\n<promise>COMPLETE</promise>"


@pytest.fixture
def sh(desk):
    def run(script, **options):
        agent = desk.agent("custom", agent_command=("sh", "-c", script))
        return desk.call(agent, rules=RULES, prompt=PROMPT, **options)

    return run


def test_the_program_gets_rules_then_prompt_and_works_in_the_project(desk, sh):
    outcome = sh(r"cat > heard; printf '10%%\r\033[32mBoiled.\033[0m\r\n'; echo noise >&2")
    assert (desk.root / "heard").read_text() == f"{RULES}\n\n{PROMPT}\n"
    assert (outcome.ending, outcome.final_message) == (Finished(), "Boiled.")
    assert (outcome.cost_usd, outcome.session, desk.events) == (0, None, [Said("Boiled.")])


@pytest.mark.parametrize(
    "echo", ["cat", "sed 's/^/> /'", "head -n 7", "tail -n 8", "cat > p; cat p p"]
)
def test_an_echoed_prompt_is_not_the_agents_own_word(sh, echo):
    assert sh(echo).final_message == ""
    assert sh(f"{echo}; echo; echo '{BLOCK}'").final_message == BLOCK


@given(st.lists(st.text("ab -:", max_size=30) | st.sampled_from(BLOCK.split("\n"))))
def test_whatever_the_prompt_holds_only_the_answer_after_its_echo_is_kept(lines):
    prompt = "\n".join(lines)
    reader = TextReader(Request(prompt=prompt, rules=RULES, root=Path()))
    for line in f"{RULES}\n\n{prompt}\nDone.\n{BLOCK}".split("\n"):
        reader.read(line)
    assert reader.outcome(0, "", datetime.now(UTC)).final_message == f"Done.\n{BLOCK}"


def test_only_the_tail_of_a_flood_is_kept(sh):
    outcome = sh(f"seq 5000; head -c 3000000 /dev/zero | tr '\\0' x; echo; echo '{BLOCK}'")
    assert outcome.final_message.endswith(BLOCK)
    assert len(outcome.final_message) < 10_000 < 3_000_000 < outcome.output_size


def test_a_failure_gives_the_exit_code_and_last_complaint(sh):
    ending = sh("echo starting >&2; echo 'no such pot' >&2; exit 3").ending
    assert ending == Failed("AGENT_COMMAND exited with 3. no such pot")


@pytest.mark.parametrize("stream", [1, 2])
def test_a_failing_program_can_report_a_usage_limit(sh, stream):
    ending = sh(f"echo 'usage limit reached|1900000000' >&{stream}; exit 1").ending
    assert ending.resets_at.timestamp() == 1_900_000_000


def test_talk_of_limits_is_no_limit(sh):
    talk = "echo 'I added the message:'; echo 'usage limit reached'"
    assert sh(f"({talk}) >&2").ending == Finished()
    assert isinstance(sh(f"{talk}; exit 1").ending, Failed)


def test_a_program_that_hangs_is_ended(sh):
    assert sh("sleep 600", timeout=0.1).ending == TimedOut()
    stopped = sh("echo stirring; exec sleep 600", stop_at=Said)
    assert (stopped.ending, stopped.final_message) == (Interrupted(), "")


def test_a_relative_program_is_found_from_a_checkout_too(desk, tmp_path):
    agent = desk.agent("custom", agent_command=("./cook",))
    script = desk.root / "cook"
    script.write_text("#!/bin/sh\npwd -P\n")
    with pytest.raises(RalphError, match="executable"):
        agent.account()
    script.chmod(0o755)
    assert agent.account().payer == "unknown"
    assert desk.call(agent, root=tmp_path).final_message == str(tmp_path.resolve())


@pytest.mark.parametrize("tool", ["claude", "codex", "amp", "custom"])
def test_every_agent_gets_the_checkouts_variables(desk, monkeypatch, tool):
    monkeypatch.setenv("VIRTUAL_ENV", "/theirs")
    request = Request(prompt="", rules="", root=desk.root, env={"VIRTUAL_ENV": "/ours"})
    env = desk.agent(tool, agent_command=("cat",)).launch(request).env
    assert (env["VIRTUAL_ENV"], env["LANG"]) == ("/ours", "C.UTF-8")


def test_a_missing_command_names_the_setting(desk):
    with pytest.raises(RalphError, match="needs AGENT_COMMAND"):
        desk.agent("custom").account()


@pytest.mark.parametrize(
    ("tool", "setting", "named"),
    [
        ("custom", {"model": "big"}, "--model"),
        ("custom", {"max_tokens_per_hour": 5}, "MAX_TOKENS_PER_HOUR"),
        ("custom", {"sandbox": True, "effort": "low"}, "--effort.*--sandbox"),
        ("amp", {"review": True}, "--review"),
        ("amp", {"model": "big"}, "--model"),
        ("codex", {"sandbox": True}, "--sandbox"),
        ("codex", {"fallback_model": "small"}, "--fallback-model"),
    ],
)
def test_a_setting_that_an_agent_cannot_honour_is_refused(desk, tool, setting, named):
    with pytest.raises(RalphError, match=f"--tool {tool} cannot honour .*{named}"):
        desk.agent(tool, agent_command=("cat",), **setting).account()
