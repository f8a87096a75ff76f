import pytest

from ralph_supervisor.project import locate
from ralph_supervisor.store.lock import holding
from tests.bootstrap.helpers import PLAN, backup, contents, git, run, write

FLAT = {
    "PROMPT.md": "Follow @fix_plan.md.\r\n阅读@AGENT.md和specs/, not a/AGENT.md, MY_PROMPT.md",
    "@fix_plan.md": "\ufeff- [x] Old\r\n- [ ] New",
    "@AGENT.md": "Tick ./@fix_plan.md",
    "status.json": '{"loop_count": 3}',
    ".call_count": "3",
    "logs/ralph.log": "started",
}
OWN = {
    "logs/server.log": "GET /",
    "specs/api_spec.rb": "describe",
    "examples/demo.py": "print()",
    "progress.json": '{"level": 2}',
    ".gitignore": "*.pyc",
}


def test_a_flat_project_moves_with_a_backup_and_keeps_its_own_files(repo):
    said = run("migrate", write(repo, FLAT | OWN), at=repo.parent).output
    now = contents(repo)
    assert now[PLAN] == FLAT["@fix_plan.md"].encode()
    assert now[".ralph/PROMPT.md"].decode() == (
        "Follow .ralph/fix_plan.md.\r\n阅读.ralph/AGENT.md和specs/, not a/AGENT.md, MY_PROMPT.md"
    )
    assert now[".ralph/AGENT.md"] == b"Tick .ralph/fix_plan.md"
    assert {".ralphrc", ".ralph/logs/ralph.log", ".ralph/status.json"} <= now.keys()
    assert not FLAT.keys() & now.keys()
    assert all(now[name] == text.encode() for name, text in OWN.items())
    assert all(contents(backup(repo))[name] == text.encode() for name, text in FLAT.items())
    assert str(backup(repo)) in said
    assert "ralph_backup" not in git(repo, "status", "--porcelain")


def test_the_at_layout_loses_its_signs_and_a_second_time_does_nothing(tmp_path):
    files = {".ralph/PROMPT.md": "See .ralph/@fix_plan.md", ".ralph/@fix_plan.md": "- [ ] A"}
    run("migrate", at=write(tmp_path, files | {".ralph/@AGENT.md": "", "AGENT.md": "mine"}))
    now = contents(tmp_path)
    assert (now[PLAN], now[".ralph/PROMPT.md"]) == (b"- [ ] A", b"See .ralph/fix_plan.md")
    assert (now["AGENT.md"], now[".ralph/AGENT.md"]) == (b"mine", b"")
    assert "Nothing to migrate" in run("migrate", at=tmp_path).output
    assert contents(tmp_path) == now


def test_the_root_copy_wins_and_the_other_is_kept(tmp_path):
    files = {"PROMPT.md": "root", "fix_plan.md": "- [ ] A", ".ralph/PROMPT.md": "inner"}
    run("migrate", at=write(tmp_path, files | {".ralphrc": "PROMPT_FILE=PROMPT.md\n"}))
    assert (tmp_path / ".ralph/PROMPT.md").read_text() == "root"
    assert (backup(tmp_path) / ".ralph/PROMPT.md").read_text() == "inner"
    assert (tmp_path / ".ralphrc").read_text() == "PROMPT_FILE=.ralph/PROMPT.md\n"


def test_a_linked_plan_can_still_be_read(tmp_path):
    write(tmp_path, {"TODO.md": "- [ ] A"}).joinpath("@fix_plan.md").symlink_to("TODO.md")
    run("migrate", at=tmp_path)
    assert (tmp_path / PLAN).read_text() == (tmp_path / "TODO.md").read_text()


@pytest.mark.parametrize("flaw", [{"@AGENT.md": b"caf\xe9"}, {".ralph/logs": "a file"}])
def test_a_failure_part_way_moves_nothing(tmp_path, flaw):
    before = contents(write(tmp_path, FLAT | flaw))
    run("migrate", at=tmp_path, code=1)
    assert contents(tmp_path) == before


def test_files_are_not_moved_under_a_live_run(repo):
    with holding(locate(write(repo, FLAT))):
        assert "ralph stop" in run("migrate", at=repo, code=1).stderr
