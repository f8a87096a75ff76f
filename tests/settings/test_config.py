import json
import re
import shutil
from datetime import time
from pathlib import Path

import pytest
from click.testing import CliRunner

from ralph_supervisor.cli.config import main
from ralph_supervisor.errors import RalphError
from ralph_supervisor.settings.load import load
from ralph_supervisor.settings.table import Settings
from tests.settings import reference

SAMPLES = Path(__file__).with_name("samples")
EXPECTED = json.loads((SAMPLES / "expected.json").read_bytes())


@pytest.fixture(autouse=True)
def outside_git(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def ralph_config(*arguments, **environment):
    return CliRunner().invoke(main, arguments, env=environment, catch_exceptions=False)


def in_force(key, *arguments, **environment):
    setting = json.loads(ralph_config("--json", *arguments, **environment).stdout)["settings"][key]
    return setting["value"], setting["source"]


def loaded(text, **environment):
    Path(".ralphrc").write_text(text)
    return load(Path(), {}, environment)


@pytest.mark.parametrize("name", EXPECTED)
def test_each_sample_gives_its_reading(name):
    shutil.copy(SAMPLES / name, ".ralphrc")
    result = ralph_config("--json")
    if "error" in EXPECTED[name]:
        assert result.exit_code == 1
        assert EXPECTED[name]["error"] in result.stderr
    else:
        assert json.loads(result.stdout)["ralphrc"] == EXPECTED[name]["values"]
        assert json.loads(result.stdout)["warnings"] == []


def test_a_flag_beats_the_environment_which_beats_the_file():
    key = "MAX_CALLS_PER_HOUR"
    assert in_force(key) == (100, "default")
    Path(".ralphrc").write_text(f"{key}=60")
    assert in_force(key, MAX_CALLS_PER_HOUR="") == (60, ".ralphrc")
    assert in_force(key, MAX_CALLS_PER_HOUR="70") == (70, "environment")
    assert in_force(key, "-c", "50", MAX_CALLS_PER_HOUR="70") == (50, "flag")


def test_an_alias_beats_its_key_only_within_one_source():
    key = "SESSION_CONTINUITY"
    Path(".ralphrc").write_text(f"{key}=true\nCLAUDE_USE_CONTINUE=false")
    assert in_force(key) == (True, ".ralphrc")
    assert in_force(key, CLAUDE_USE_CONTINUE="false") == (False, "environment")
    assert in_force(key, "--no-continue") == (False, "flag")


def test_settings_come_from_the_projects_root_in_a_subfolder(repo, monkeypatch):
    (repo / ".ralphrc").write_text("MAX_COST=7.5")
    (repo / "src").mkdir()
    monkeypatch.chdir(repo / "src")
    assert re.search(r"MAX_COST +\.ralphrc +7\.5\n", ralph_config().stdout)


@pytest.mark.parametrize(
    ("line", "field", "value"),
    [
        ("MAX_CALLS_PER_HOUR=08", "max_calls_per_hour", 8),
        ("CLAUDE_TIMEOUT_MINUTES=' 0.5 '", "timeout_minutes", 0.5),
        ("CB_COOLDOWN_MINUTES=0", "cooldown_minutes", 0),
        ("CB_AUTO_RESET=TRUE", "auto_reset_circuit", True),
        ("QUOTA_RESERVE=5%", "quota_reserve", 0.05),
        ("QUOTA_RESERVE=5", "quota_reserve", 0.05),
        ("QUOTA_RESERVE=0.05", "quota_reserve", 0.05),
        ("RUN_UNTIL=7:05", "until", time(7, 5)),
        ("RUN_UNTIL=12am", "until", time(0)),
        ("SANDBOX_PROVIDER=none", "sandbox", False),
        ("SANDBOX_PROVIDER=native", "sandbox", True),
        ("CLAUDE_CODE_CMD=\"npx 'my cli'\"", "claude_command", ("npx", "my cli")),
        ("CLAUDE_CODE_CMD=$TOOLS/claude", "claude_command", ("/tools/claude",)),
        (
            "ALLOWED_TOOLS='Read, Bash(a (b), c)\n E,'",
            "allowed_tools",
            ("Read", "Bash(a (b), c)", "E"),
        ),
        (
            "NOTIFY_URLS='a://x?to=1,2,b://y, c://z'",
            "notify_urls",
            ("a://x?to=1,2", "b://y", "c://z"),
        ),
    ],
)
def test_values_are_read_as_people_write_them(line, field, value):
    assert getattr(loaded(line, TOOLS="/tools").settings, field) == value


@pytest.mark.parametrize(
    "line",
    [
        *(f"MAX_COST={bad}" for bad in ("nan", "inf", "-1", "1e99", "ten", "1,5")),
        *(f"MAX_CALLS_PER_HOUR={bad}" for bad in ("0", "1.5", "9" * 5000)),
        *(f"RUN_UNTIL={bad}" for bad in ("7", "24:00", "13pm", "7:60")),
        *("CLAUDE_TIMEOUT_MINUTES=0", "QUOTA_RESERVE=100", "REVIEW=maybe", "AGENT_TOOL=vim"),
        *("ALLOWED_TOOLS='Bash(make'", 'AGENT_COMMAND="it\'s"', "SANDBOX_PROVIDER=docker"),
    ],
    ids=lambda line: line[:30],
)
def test_a_bad_value_is_refused_naming_its_line(line):
    with pytest.raises(RalphError, match=rf"^\.ralphrc:2: {line.split('=')[0]} is ") as refusal:
        loaded(f"# Settings\n{line}\n")
    assert refusal.value.exit_code == 1
    assert len(str(refusal.value)) < 200


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["-c", "many"], "--calls is 'many'. Use a whole number"),
        (["--model", "\udcff"], "UTF-8"),
        (["--sandbox", "docker"], "inside a container"),
        (["--sandbox-memory", "4g"], "--sandbox-memory is not supported"),
        (["--process-queue"], "there is no queue"),
        (["--github-issue", "7", "--create-pr"], "--github-issue is not supported"),
    ],
)
def test_a_bad_or_unsupported_flag_is_a_usage_error(arguments, words):
    result = ralph_config(*arguments)
    assert result.exit_code == 2
    assert words in result.stderr


def test_flags_that_ask_for_what_always_happens_are_accepted():
    assert ralph_config("-b", "--output-format", "text").stdout == ralph_config().stdout


def test_permission_checks_are_skipped_only_by_the_flag():
    flag = "--dangerously-skip-permissions"
    Path(".ralphrc").write_text("DANGEROUSLY_SKIP_PERMISSIONS=true")
    assert in_force(flag, SKIP_PERMISSIONS="true") == (False, "default")
    assert in_force(flag, flag) == (True, "flag")


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("MAX_CALL_PER_HOUR=5", "Did you mean MAX_CALLS_PER_HOUR?"),
        ("max_cost=5", "Did you mean MAX_COST?"),
        ("MODEL=opus", "Did you mean CLAUDE_MODEL?"),
        ("CREATE_PR=true", "CREATE_PR is not supported"),
        ("PERMISSION_MODE=bypassPermissions", "on the command line only"),
        ("RALPH_SHELL_INIT_FILE=.zshrc", "runs no shell file"),
        ("export ANTHROPIC_BASE_URL=http://localhost", "does not reach the agent"),
    ],
)
def test_a_key_that_will_not_do_what_was_meant_gets_a_warning(line, words):
    (warning,) = loaded(line).warnings
    assert words in warning


def test_the_defaults_that_generated_files_spell_out_get_no_warning():
    text = "CREATE_PR=false GITHUB_ISSUE= CB_PERMISSION_DENIAL_THRESHOLD=2 FIX_PLAN_FILE=x"
    assert loaded(f"{text} CLAUDE_AUTO_UPDATE=true SANDBOX_DOCKER_CPUS=2").warnings == ()


@pytest.mark.parametrize("arguments", [[], ["--json"]])
def test_no_secret_is_shown(arguments):
    Path(".ralphrc").write_text(
        "HOOK=ntfy://host/secret-topic\nPHONE=tgram://secret-bot\nE2B_API_KEY=secret-key\n"
        'NOTIFY_URLS="$HOOK,$PHONE"\nCHECK_COMMAND="make T=$NPM_TOKEN E=$E2B_API_KEY"'
    )
    environment = {"NPM_TOKEN": "secret-from-npm", "NOTIFY_URLS": "json://secret-host"}
    shown = ralph_config(*arguments, **environment).output
    assert "make T=[masked] E=[masked]" in shown
    assert "secret" not in shown


def test_the_example_and_the_reference_page_are_up_to_date():
    """If not, run `python -m tests.settings.reference`."""
    assert reference.PAGE.read_text() == reference.page()
    assert reference.EXAMPLE.read_text() == reference.example()


def test_the_example_uncommented_gives_the_defaults():
    everything = loaded(re.sub("(?m)^#(?=[A-Z])", "", reference.example()))
    assert (everything.settings, everything.warnings) == (Settings(), ())
    assert everything.sources["max_calls_per_hour"] == ".ralphrc"


def test_another_tools_sandbox_is_shown_with_the_word_that_a_run_would_refuse_it():
    result = ralph_config(SANDBOX_PROVIDER="docker")
    assert result.exit_code == 0
    assert "A run would be refused" in result.stderr and "inside a container" in result.stderr


@pytest.mark.parametrize("tool", ["codex", "amp", "custom"])
def test_claude_codes_rules_are_named_with_another_agent_and_refused_as_a_flag(tool):
    named = ralph_config("--tool", tool, ALLOWED_TOOLS="Read")
    assert named.exit_code == 0 and f"does not limit --tool {tool}" in named.stderr
    refused = ralph_config("--tool", tool, "--allowed-tools", "Read")
    assert refused.exit_code == 1 and "cannot honour --allowed-tools" in refused.stderr
    unchecked = ralph_config("--tool", tool, "--dangerously-skip-permissions", ALLOWED_TOOLS="Read")
    assert unchecked.stderr == ""
