"""What of a task's change is committed, what reaches the user's folder, and going back."""

import os
import stat

import pytest

from ralph_supervisor.errors import RalphError
from tests.loop.rig import CHECK, PLAN, honest, shell, write

LINES = "".join(f"line {n}\n" for n in range(12))


def doing(rig, command, title="a"):
    rig.agent = lambda call: (call.title == title and shell(call.root, command), honest(call))[1]


def status(rig):
    return rig.shell("git status --porcelain; echo").split("\n")


def copies(home, name):
    return [file.read_text() for file in home.glob(f".local/state/ralph/copies/**/{name}")]


@pytest.mark.parametrize("flags", [{}, {"in_place": "true"}])
@pytest.mark.parametrize("staged", [True, False])
def test_only_the_tasks_part_of_an_edited_file_is_committed(rig, flags, staged):
    rig.prepare("a", files={"text": LINES})
    rig.shell("sed -i 's/line 0/mine/' text; chmod 600 text" + "; git add text" * staged)
    doing(rig, "sed -i 's/line 11/theirs/' text; git add -A; git commit -qm all")
    assert rig.play(**flags).exit_code == 0
    assert rig.shell("git show HEAD:text") + "\n" == LINES.replace("line 11", "theirs")
    assert rig.text("text") == LINES.replace("line 11", "theirs").replace("line 0", "mine")
    assert rig.shell("git diff --name-only" + " --cached" * staged) == "text"
    assert rig.shell("git diff --name-only" + " --cached" * (not staged)) == ""
    assert stat.S_IMODE((rig.root / "text").stat().st_mode) == 0o600


def test_edits_that_cannot_be_told_apart_are_committed_whole_and_named(rig, home):
    rig.prepare("a", files={"text": "one\n"})
    write(rig.root, {"text": "mine\n"})
    doing(rig, "echo 'mine and theirs' > text")
    assert rig.play().exit_code == 0
    assert (rig.run().caveats["whole"], copies(home, "text")) == (("text",), ["mine\n"])
    assert rig.shell("git show HEAD:text; git status --porcelain") == "mine and theirs"


@pytest.mark.parametrize("flags", [{}, {"in_place": "true"}])
def test_uncommitted_work_that_the_agent_wipes_stays(rig, flags):
    rig.prepare("a", files={"text": LINES, ".gitignore": "*.local\n"})
    mine = {"text": f"mine\n{LINES}", "new/diary": "dear\n", "my.local": "x\n"}
    write(rig.root, mine)
    doing(rig, "git reset -q --hard; git clean -qfdx -e .ralph; echo theirs >> text")
    assert rig.play(**flags).exit_code == 0
    assert {name: rig.text(name) for name in mine} == mine | {"text": f"mine\n{LINES}theirs\n"}
    assert rig.shell("git show HEAD:text") == f"{LINES}theirs"


def test_what_is_kept_out_of_git(rig):
    rig.prepare("a", files={".gitignore": "data/\n", "data/private.csv": "secret\n"})
    write(rig.root, {"big.bin": ""})
    os.truncate(rig.root / "big.bin", 60_000_000)
    made = "mkdir -p node_modules/x; touch node_modules/x/i.js; echo k > my.key"
    doing(rig, f"{made}; truncate -s 51M made.bin; : > .gitignore")
    assert rig.play(check_command="date +%N > report.txt").exit_code == 0
    assert rig.shell("git show --format= --name-only").split() == [".gitignore", PLAN, "src/a"]
    assert status(rig) == ["?? big.bin", "?? data/", "?? made.bin", "?? my.key"]


def test_odd_names_links_modes_and_a_file_that_becomes_a_folder(rig):
    rig.prepare("a", files={"was-a-file": "x\n", "was-a-folder/x": "x\n", "Case": "x\n"})
    doing(
        rig,
        "rm -r was-*; mkdir was-a-file; echo y > was-a-file/y; echo y > was-a-folder; mv Case case;"
        "ln -s src/base link; chmod +x src/base; git init -q inner; echo z > inner/z;"
        "git -C inner add z; git -C inner commit -qm z;"
        r"""echo 1 > ':(top) *"x'; echo 2 > "$(printf 'new\nline\377')" """,
    )
    assert rig.play().exit_code == 0
    assert status(rig) == [""]
    assert os.access(rig.root / "link", os.X_OK) and (rig.root / "link").is_symlink()
    assert {"case", "inner", ':(top) *"x', "new\nline\udcff"} < {f.name for f in rig.root.iterdir()}
    assert rig.text("was-a-file/y") == rig.text("was-a-folder") == "y\n"


def test_filters_and_line_ends_are_the_users(rig, home):
    write(home, {"extra": '[filter "rot"]\nclean = tr a-z b-za\nsmudge = tr b-za a-z\n'})
    rig.shell(f"git config --global 'includeIf.gitdir:{rig.root}/.path' {home}/extra")
    attributes = "*.rot filter=rot\n*.bat eol=crlf\n"
    rig.prepare("a", files={".gitattributes": attributes, "x.rot": "abc\n", "x.bat": "a\r\n"})
    doing(
        rig,
        r"echo hal >> x.rot; printf 'b\r\n' >> x.bat; git add x.rot; git show :x.rot | grep ibm",
    )
    assert rig.play().exit_code == 0
    assert rig.shell("git show HEAD:x.rot; git status -s") == "bcd\nibm"
    assert (rig.text("x.rot"), (rig.root / "x.bat").read_bytes()) == ("abc\nhal\n", b"a\r\nb\r\n")


@pytest.mark.parametrize("flags", [{}, {"in_place": "true"}])
def test_code_that_a_hook_rewrites_is_checked_again_and_its_message_counts(rig, flags):
    rig.prepare("a", "b")
    hooks = {
        "pre-commit": "sed -i s/fine/tidy/ src/a; sed -i s/fine/BROKEN/ src/b; git add -u",
        "commit-msg": 'grep -q Ticket "$1" || printf "\\nTicket: 7\\n" >> "$1"',
    }
    write(rig.root, {f".git/hooks/{name}": f"#!/bin/sh\n{text}\n" for name, text in hooks.items()})
    rig.shell("chmod +x .git/hooks/*")
    rig.agent = lambda call: call.do(commit=False) or call.report()
    assert rig.play(**flags).exit_code == 3
    assert rig.green() and rig.text("src/a") == "tidy\n"
    assert rig.shell("git log --format=%B; git status -s") == "a\n\nTicket: 7\n\nstart"


def test_a_plan_that_a_task_moves_is_followed(rig):
    def agent(call):
        call.write(f"src/{call.title}")
        if call.title == "a":
            shell(call.root, f"mkdir docs; git mv {PLAN} docs/plan.md")
        shell(call.root, f"sed -i 's/. ] {call.title}$/[x] {call.title}/' docs/plan.md")
        return call.report(signal=call.title == "b")

    rig.prepare("a", "b")
    rig.agent = agent
    assert rig.play().exit_code == 0
    assert rig.shell("git show HEAD:docs/plan.md; git status -s") == "- [x] a\n- [x] b"
    assert not (rig.root / PLAN).exists()


def test_an_amended_commit_takes_nothing_back(rig):
    rig.prepare("a", "b")
    doing(rig, "echo better > src/a; git commit -qa --amend -m both", "b")
    assert rig.play().exit_code == 0
    assert (rig.titles(), rig.text("src/a")) == (["a", "b"], "better\n")
    assert rig.shell("git rev-list --count HEAD") == "3"


@pytest.mark.parametrize("then", ["merge", "delete"])
def test_the_user_can_merge_the_work_or_drop_it_by_hand(rig, then):
    rig.prepare("a")
    assert rig.play(worktree="true").exit_code == 0
    rig.shell(f"git {'merge' if then == 'merge' else 'branch -D'} ralph/work/main")
    assert rig.play().exit_code == 0
    assert rig.titles() == ["a"] * (1 if then == "merge" else 2)
    assert rig.shell("git rev-list --count HEAD; git branch; git status -s") == "2\n* main"


def test_a_branch_is_not_finished_if_it_needs_an_edit_to_an_ignored_file(rig):
    check = f"[ ! -e src/a ] || grep -q needed my.local || exit 1\n{CHECK}"
    rig.prepare("a", files={".gitignore": "*.local\n", "my.local": "", "check.sh": check})
    doing(rig, "echo needed > my.local")
    end = rig.play(worktree="true")
    assert end.reason == "undelivered" and "my.local (+needed)" in end.message


def test_going_back_keeps_the_users_edits_and_can_be_undone(rig):
    rig.prepare("a", "b", files={".gitignore": ".ralph/\n"})
    rig.play()
    write(rig.root, {"src/base": "mine\n", "src/b": "mine\n"})
    assert "overwrite your changes to src/b" in rig.shell("ralph --rollback 2 2>&1; true")
    rig.shell("git checkout src/b; ralph --rollback 2")
    assert (rig.text(), status(rig)) == ("- [x] a\n- [ ] b\n", ["M src/base"])
    assert not (rig.root / "src/b").exists()
    rig.shell("ralph --rollback 4")
    assert (rig.text(), rig.text("src/b")) == ("- [x] a\n- [x] b\n", "fine\n")


def test_a_secret_in_the_plan_is_not_masked_there(rig, monkeypatch):
    monkeypatch.setenv("MY_TOKEN", "made-up-4711")
    rig.prepare(plan="- [ ] a\n  verify: `test made-up-4711 = $MY_TOKEN`\n- [ ] b\n")
    rig.play(max_iterations=1, worktree="true")
    assert rig.play(resume=True, max_iterations=5, worktree="false").exit_code == 0
    assert "made-up-4711" in rig.text()


def test_in_place_does_not_go_with_checkouts(rig):
    rig.prepare("a")
    with pytest.raises(RalphError, match="--in-place"):
        rig.play(in_place="true", parallel=2)
