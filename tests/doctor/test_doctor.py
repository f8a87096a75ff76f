"""`ralph doctor`, as a user runs it."""

import re
import subprocess

import pytest

from ralph_supervisor.project import locate
from ralph_supervisor.sandbox.runtime import missing
from ralph_supervisor.store.lock import holding
from tests.lab.receiver import SECRET, Receiver


@pytest.fixture
def project(repo, monkeypatch):
    (repo / ".ralph").mkdir()
    (repo / ".ralph/fix_plan.md").write_text("- [x] Buy leeks\n- [ ] Make soup\n")
    (repo / ".ralphrc").write_text("AGENT_TOOL=custom\nAGENT_COMMAND='touch called'\n")
    monkeypatch.chdir(repo)
    return repo


def doctor(*flags):
    """Each subject's grade and text. The exit code is checked against the grades."""
    done = subprocess.run(["ralph", "doctor", *flags], capture_output=True, text=True, check=False)
    findings = re.findall(r"(?m)^(ok|note|FAIL) +(last run|\w+) +(.*(?:\n +.*)*)", done.stdout)
    failed = any(grade == "FAIL" for grade, _, _ in findings)
    assert (done.returncode, done.stderr) == (int(failed), "")
    return {subject: f"{grade} {text}" for grade, subject, text in findings}


def failures(found):
    return [subject for subject, text in found.items() if text.startswith("FAIL")]


def test_a_healthy_project_passes_and_only_the_checks_are_run(project):
    before = set(project.rglob("*"))
    found = doctor("--check", "touch checked")
    assert failures(found) == []
    assert "1 of 2 tasks open" in found["plan"]
    assert set(project.rglob("*")) - before == {project / "checked"}


def test_every_problem_is_found_at_once_each_with_its_fix(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CLAUDE_CODE_CMD", "no-such-claude")
    found = doctor("--check", "no-such-runner")
    assert failures(found) == ["git", "plan", "agent", "checks"]
    fixes = ["git init", "ralph-enable", "npm install", "CHECK_COMMAND"]
    assert all(fix in found[subject] for subject, fix in zip(failures(found), fixes, strict=True))
    assert list(tmp_path.iterdir()) == []


def test_bad_settings_are_named_and_no_check_runs_on_a_guess(project, needs):
    needs("claude")
    (project / ".ralphrc").write_text("CHECK_COMMAND='touch checked'\nMAX_CALLS_PER_HOUR=lots\n")
    found = doctor()
    assert re.match(r"FAIL .*\.ralphrc.*2.*MAX_CALLS_PER_HOUR", found["settings"])
    assert found["plan"].startswith("ok")
    assert "claude auth login" in found["agent"]
    assert not (project / "checked").exists()


@pytest.mark.parametrize(
    ("flags", "subject", "words"),
    [
        (["--check", "echo too salty; exit 1"], "checks", "(?s)note .*fails now.*too salty"),
        (["--check", "sleep 60", "--check-timeout", "0.005"], "checks", "FAIL .*CHECK_TIMEOUT"),
        ([], "checks", "note .*unverified"),
        (["--max-cost", "5"], "agent", "FAIL .*reports no cost"),
        (["--plan", "nowhere.md"], "plan", "FAIL .*nowhere.md"),
    ],
)
def test_only_what_refuses_a_start_is_a_failure(project, flags, subject, words):
    assert re.match(words, doctor(*flags)[subject])


def test_a_merge_in_progress_fails(project):
    (project / ".git/MERGE_HEAD").write_text(40 * "0")
    assert "git merge --abort" in doctor()["git"]


def test_a_live_run_is_left_alone(project):
    with holding(locate(project)):
        assert failures(doctor("--check", "touch checked")) == ["last run"]
    assert not (project / "checked").exists()


def test_checks_never_leave_the_sandbox_that_was_asked_for(project, home):
    found = doctor("--sandbox", "--check", f"touch {home}/outside")
    assert found["sandbox"].startswith("FAIL" if missing() else "ok")
    assert found["checks"].startswith("note")
    assert not (home / "outside").exists()


def test_notification_urls_are_checked_but_neither_used_nor_shown(project, monkeypatch):
    with Receiver() as receiver:
        monkeypatch.setenv("NOTIFY_URLS", receiver.url)
        good = doctor()
        monkeypatch.setenv("NOTIFY_URLS", f"nonesuch://{SECRET}")
        bad = doctor()
    assert (failures(good), failures(bad), receiver.notices) == ([], ["notices"], [])
    assert SECRET not in f"{good}{bad}"


@pytest.mark.parametrize(("passphrase", "grade"), [("", "ok"), ("open sesame", "FAIL")])
def test_signing_is_tried_with_nobody_there(project, home, needs, passphrase, grade):
    key = home / "key"
    subprocess.run([needs("ssh-keygen"), "-qt", "ed25519", "-N", passphrase, "-f", key], check=True)
    assert "signing" not in doctor()
    for setting in (("gpg.format", "ssh"), ("user.signingKey", key), ("commit.gpgSign", "true")):
        subprocess.run(["git", "config", *setting], check=True)
    before = set(project.rglob("*"))
    assert doctor()["signing"].startswith(grade)
    assert set(project.rglob("*")) == before
