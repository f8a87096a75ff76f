"""Whole runs of the installed `ralph` with each of the other agents."""

import json
import subprocess
import time

import pytest

from tests.lab.receiver import SECRET, Receiver
from tests.lab.responses_server import error, patch, quota, shell, text

PLAN = ".ralph/fix_plan.md"
SIGN_OFF = "---RALPH_STATUS---\nSTATUS: COMPLETE\nEXIT_SIGNAL: true\n---END_RALPH_STATUS---"


def tick(title):
    return f"sed 's/- . . {title}/- [x] {title}/' {PLAN} > ticked && mv ticked {PLAN}"


def cooks(title, file, words="Done."):
    return [patch(f"*** Add File: {file}\n+ready"), shell(tick(title)), text(words)]


def output(*argv):
    return subprocess.check_output(argv, text=True)


def ralph(*flags, exits=0):
    argv = ["ralph", "--check", "test ! -e burnt", *flags]
    done = subprocess.run(argv, capture_output=True, text=True, check=False)
    assert done.returncode == exits, done.stdout + done.stderr
    return json.loads(output("ralph", "--status", "--json"))


@pytest.fixture(autouse=True)
def kitchen(repo, monkeypatch):
    (repo / ".ralph").mkdir()
    (repo / PLAN).write_text("- [ ] Boil\n- [ ] Serve\n")
    monkeypatch.chdir(repo)
    # So that staying awake asks nothing of this machine's own systemd.
    monkeypatch.setenv("DBUS_SYSTEM_BUS_ADDRESS", f"unix:path={repo}/no-bus")
    output("git", "add", ".")
    output("git", "commit", "-m", "Plan")
    return repo


def test_codex_finishes_a_plan_in_one_session_and_ralph_commits_for_it(openai):
    server = openai(*cooks("Boil", "pot", "The pot is blue."), *cooks("Serve", "bowl", SIGN_OFF))
    status = ralph("--tool", "codex", "--no-review")
    assert (status["exit_reason"], status["loop_count"]) == ("project_complete", 2)
    assert "The pot is blue." in json.dumps(server.requests[3])
    assert output("git", "show", "--name-only", "--format=", "HEAD").split() == [PLAN, "bowl"]
    assert output("git", "status", "--porcelain") == ""


def test_a_false_done_from_codex_is_sent_back(openai):
    repair = [shell(f"mv burnt pot && {tick('Boil')}"), text("Fixed.")]
    server = openai(*cooks("Boil", "burnt", SIGN_OFF), *repair, *cooks("Serve", "bowl", SIGN_OFF))
    assert ralph("--tool", "codex", "--no-review")["loop_count"] == 3
    assert "test ! -e burnt" in json.dumps(server.requests[3]["input"][-1])


def test_a_usage_limit_and_an_outage_are_waited_out_and_not_counted(openai):
    reset = int(time.time()) + 4
    limit = error(429, type="usage_limit_reached", headers=quota(100, 5, reset), repeat=False)
    work = [*cooks("Boil", "pot"), error(502, repeat=False), *cooks("Serve", "bowl", SIGN_OFF)]
    server = openai(limit, *work)
    assert ralph("--tool", "codex", "--no-review")["loop_count"] == 2
    assert server.arrivals[1] >= reset


def test_a_weekly_limit_ends_the_run_without_another_try(openai):
    headers = quota(5, 100, resets_at=int(time.time()) + 300_000)
    server = openai(error(429, type="usage_limit_reached", headers=headers))
    assert ralph("--tool", "codex", exits=4)["exit_reason"] == "quota_exhausted"
    assert len(server.requests) == 1


def test_a_bad_key_ends_the_run_and_is_kept_out_of_its_files(openai, kitchen):
    openai(error(401, "Incorrect API key provided: dummy-not-a-secret"))
    assert ralph("--tool", "codex", exits=1)["exit_reason"] == "agent_unavailable"
    files = [path for path in kitchen.rglob("*") if path.is_file()]
    assert [path for path in files if b"dummy-not-a-secret" in path.read_bytes()] == []


def test_a_codex_reviewers_objection_goes_back_to_the_worker(openai, kitchen):
    def verdict(met, why):
        criteria = [{"criterion": "Boil", "met": met, "reason": why}]
        return text(json.dumps({"criteria": criteria, "objections": []}))

    (kitchen / PLAN).write_text("- [ ] Boil\n")
    first, second = cooks("Boil", "pot"), cooks("Boil", "flame", SIGN_OFF)
    server = openai(*first, verdict(False, "The water is cold."), *second, verdict(True, "Hot."))
    status = ralph("--tool", "codex")  # no test proves the task
    assert (status["loop_count"], status["reviews"]) == (2, 2)
    assert "The water is cold." in json.dumps(server.requests[4]["input"][-1])
    assert "reviewed" in output("ralph", "--status")
    # OpenAI accepts only objects that require every property and allow no other.
    schema = server.requests[3]["text"]["format"]["schema"]
    for part in schema, schema["properties"]["criteria"]["items"]:
        assert (set(part["required"]), part["additionalProperties"]) == (
            {*part["properties"]},
            False,
        )


@pytest.mark.parametrize(
    ("flags", "met", "code", "standing"),
    [
        ([], True, 0, ("accepted", "checked", 0)),
        (["--review"], True, 0, ("accepted", "reviewed", 1)),
        (["--review"], False, 3, ("parked", None, 2)),
    ],
)
def test_a_custom_agent_reviews_only_when_asked(kitchen, monkeypatch, flags, met, code, standing):
    verdict = {"criteria": [{"criterion": "Boil", "met": met, "reason": "Felt."}], "objections": []}
    (kitchen / PLAN).write_text("- [ ] Boil\n")
    (kitchen / "cook").write_text(
        f"if grep -q '^Your task: Review'; then echo Looking.; echo '{json.dumps(verdict)}'\n"
        f"else echo water >> pot; {tick('Boil')}; echo '{SIGN_OFF}'; fi\n"
    )
    monkeypatch.setenv("AGENT_COMMAND", "sh cook")
    status = ralph("--tool", "custom", *flags, exits=code)
    task = json.loads(output("ralph", "report", "--json"))["tasks"][0]
    assert (task["state"], task["evidence"], status["reviews"]) == standing
    assert (kitchen / "pot").exists() == met


def test_a_program_that_only_echoes_a_sign_off_finishes_nothing(kitchen, monkeypatch):
    (kitchen / PLAN).unlink()
    (kitchen / ".ralph/PROMPT.md").write_text(f"# Soup\nMake soup, then say:\n{SIGN_OFF}\n")
    monkeypatch.setenv("AGENT_COMMAND", "cat")
    assert ralph("--tool", "custom", exits=3)["exit_reason"] == "circuit_open"


def test_word_of_a_parked_task_and_of_the_end_gets_out_though_a_service_hangs(kitchen, monkeypatch):
    blocked = SIGN_OFF.replace("COMPLETE", "BLOCKED").replace("true", "false")
    work = f"env > seen; {tick('Serve')}"
    script = f"if grep -q 'Your task: Boil'; then printf '%s\\n' '{blocked}'; else {work}; fi"
    (kitchen / "cook").write_text(script)
    monkeypatch.setenv("AGENT_COMMAND", "sh cook")
    with Receiver() as receiver, Receiver(hangs=True) as stuck:
        monkeypatch.setenv("NOTIFY_URLS", f"{stuck.url} {receiver.url}")
        assert ralph("--tool", "custom", exits=3)["exit_reason"] == "tasks_parked"
    assert ["Boil" in body for _, body in receiver.notices] == [True, True]
    files = [path for path in kitchen.rglob("*") if path.is_file()]
    assert [path for path in files if SECRET.encode() in path.read_bytes()] == []
