"""Everyday things that agents do to a folder, none of which may cost the user anything."""

import pytest

from tests.loop.rig import CHECK, PLAN, honest, shell, write
from tests.loop.test_your_files import LINES, copies, doing

CLONE = "git init -q {0}; cd {0}; echo mine > f; git add f; git commit -qm mine"
LOCAL = "git -c protocol.file.allow=always"


def needing(condition):
    """A check that needs this once the first task is there."""
    return {"check.sh": f"[ ! -e src/a ] || {condition} || exit 1\n{CHECK}"}


def committed(rig):
    return rig.shell("git ls-tree -r --name-only HEAD").split()


def test_an_edit_to_an_ignored_file_does_not_come_with_a_later_task(rig):
    rig.prepare("a", "b", files={".gitignore": ".env\n", ".env": "KEY=real\n"})
    doing(rig, "echo KEY=dummy > .env")
    assert (rig.play().exit_code, rig.text(".env")) == (0, "KEY=real\n")


@pytest.mark.parametrize("ignored", ["", "infra/prod.tfvars\n"])
@pytest.mark.parametrize("then", ["true", "echo more >> deploy/prod.tfvars"])
def test_an_untracked_file_is_not_committed_when_its_folder_moves(rig, ignored, then):
    rig.prepare("a", files={"infra/test.pem": "x\n", ".gitignore": ignored})
    write(rig.root, {"infra/prod.tfvars": "password\n"})
    doing(rig, f"git mv infra deploy; {then}")
    assert rig.play().exit_code == 0
    assert [name for name in committed(rig) if "deploy" in name] == ["deploy/test.pem"]
    assert rig.text("infra/prod.tfvars") == "password\n"


def test_an_untracked_file_is_not_parked_after_the_user_has_taken_it_away(rig):
    rig.prepare("a")
    write(rig.root, {"prod.tfvars": "password\n"})
    rig.agent = lambda call: shell(call.root, "echo x | tee half >> prod.tfvars") or call.report()
    rig.play(max_iterations=1)
    rig.shell("rm prod.tfvars; git switch -qc other")
    rig.agent = honest
    rig.play()
    assert "half" in rig.shell("git log --all --stat") and "password" not in rig.shell(
        "git log --all -p"
    )


@pytest.mark.parametrize("place", ["other", "build/_deps/fmt"])
def test_a_clone_that_the_agent_cleans_away_stays_as_it_is(rig, place):
    rig.prepare("a", files={".gitignore": "build/\n"})
    rig.shell(CLONE.format(place))
    doing(rig, "git clean -ffdxq")
    assert rig.play().exit_code == 0
    assert rig.shell(f"cd {place}; cat f; git log --format=%s") == "mine\nmine"


def test_a_submodule_can_be_removed(rig, tmp_path):
    shell(tmp_path, CLONE.format("lib"))
    rig.prepare("a")
    rig.shell(f"{LOCAL} submodule -q add {tmp_path}/lib; git commit -qm lib")
    doing(rig, "git rm -q --cached lib; rm -rf lib .gitmodules")
    assert rig.play().exit_code == 0 and "lib" not in committed(rig)


def test_a_submodule_can_be_added(rig, tmp_path):
    shell(tmp_path, CLONE.format("lib"))
    rig.prepare("a", "b")
    doing(rig, f"{LOCAL} submodule -q add {tmp_path}/lib")
    assert rig.play().exit_code == 0 and "lib" in committed(rig)


def test_worktrees_inside_the_folder_are_no_part_of_the_work(rig):
    rig.prepare("a", files={"text": "old\n"})
    was = rig.shell("git worktree add -q .worktrees/x; git rev-parse x")
    doing(rig, "find . -name text | xargs sed -i s/old/new/; git worktree add -q inner/own")
    assert rig.play().exit_code == 0
    assert rig.shell("git rev-parse x") == was
    assert [name for name in committed(rig) if "text" in name] == ["text"]


def test_a_file_can_leave_git_and_stay_in_the_folder(rig):
    rig.prepare("a", files={"db": "rows\n"})
    doing(rig, "git rm -q --cached db; echo db > .gitignore")
    assert rig.play().exit_code == 0
    assert ("db" in committed(rig), rig.text("db"), rig.shell("git status -s")) == (
        False,
        "rows\n",
        "",
    )


@pytest.mark.parametrize("name", ["tests/fixtures/sample.log", "src/logs/parser.py"])
def test_work_that_needs_a_new_ignored_file_is_not_finished(rig, name):
    rig.prepare("a", files={".gitignore": "*.log\nlogs\n"} | needing(f"[ -e {name} ]"))
    doing(rig, f"mkdir -p $(dirname {name}); echo x > {name}")
    end = rig.play()
    assert end.reason == "undelivered" and name in end.message


def test_nor_is_work_whose_verify_command_needs_an_edit_to_one(rig):
    plan = "- [ ] a\n  verify: `grep -q needed my.local`\n"
    rig.prepare(plan=plan, files={".gitignore": "*.local\n", "my.local": "x\n"})
    doing(rig, "echo needed > my.local")
    assert rig.play().reason == "undelivered"


def test_a_file_that_the_checks_made_becomes_work_when_a_task_edits_it(rig):
    check = needing("grep -q needed settings")["check.sh"]
    first = "date +%N > report; [ -e settings ] || echo default > settings\n"
    rig.prepare("a", files={"check.sh": first + check})
    doing(rig, "echo needed > settings; sh check.sh")
    assert rig.play().exit_code == 0 and rig.green()
    assert {"settings", "report"} & {*committed(rig)} == {"settings"}


@pytest.mark.parametrize("name", ["progress.txt", "CLAUDE.md"])
@pytest.mark.parametrize("first", ["true", "git stash -q"])
def test_the_users_edit_of_the_notes_stays_theirs(rig, name, first):
    rig.prepare("a", files={name: LINES})
    rig.shell(f"sed -i 's/line 0/mine/' {name}")
    doing(rig, f"{first}; echo more >> {name}")
    rig.play()
    assert rig.shell(f"git show HEAD:{name}") == f"{LINES}more"
    assert rig.text(name) == f"{LINES.replace('line 0', 'mine')}more\n"


def test_a_line_of_the_users_that_a_task_moves_is_there_once(rig):
    rig.prepare("a", files={"text": LINES})
    rig.shell("sed -i '1i mine' text")
    doing(rig, "sed -i 1d text; echo mine >> text")
    rig.play()
    assert rig.text("text") == f"{LINES}mine\n"


def test_a_squash_takes_nothing_back(rig):
    rig.prepare("a", "b")
    doing(rig, "echo more >> src/a; git reset -q --soft HEAD~1", "b")
    assert (rig.play().exit_code, rig.titles(), rig.text("src/a")) == (
        0,
        ["a", "b"],
        "fine\nmore\n",
    )


def test_what_a_filter_hides_from_git_is_copied_first(rig, home):
    rig.shell("git config --global filter.strip.clean 'grep -v OUT'")
    rig.prepare("a", files={".gitattributes": "book filter=strip\n", "book": "cell\nOUT\n"})
    doing(rig, "echo more >> book")
    rig.play()
    assert copies(home, "book") == ["cell\nOUT\n"]


def test_the_users_index_keeps_its_flags_and_its_plan_whole(rig):
    rig.prepare("a", files={"text": LINES})
    rig.shell("git update-index --assume-unchanged text; sed -i 's/line 0/password/' text")
    rig.shell(f"echo '- [ ] b' >> {PLAN}; git add {PLAN}")
    doing(rig, "echo more >> text")
    assert (rig.play().exit_code, rig.shell("git status -s")) == (0, "")
    assert rig.run().caveats["whole"] == (PLAN,)


@pytest.mark.parametrize("parallel", [1, 2])
def test_what_an_accepted_task_installs_is_there_for_the_others(rig, parallel):
    def agent(call):
        if call.title in "ab":
            shell(
                call.root, "rm -rf node_modules; mkdir node_modules; touch node_modules/x yarn.lock"
            )
        if call.title == "b":
            return call.report(status="BLOCKED")
        if call.title == "c":
            call.command = f"until [ -e {rig.root}/src/a ]; do sleep 0.02; done"
        return honest(call)

    rig.prepare(*"acbd", files={".gitignore": "node_modules\n"} | needing("[ -e node_modules/x ]"))
    rig.agent = agent
    assert rig.play(parallel=parallel).reason == "tasks_parked"
    assert [rig.record(title).state.evidence for title in "acd"] == ["checked"] * 3


def test_trying_to_deliver_too_early_loses_nothing(rig):
    def agent(call):
        rig.shell("echo mine > text")
        call.write("text", "theirs\n")
        return honest(call)

    rig.prepare("a", files={"text": "one\n"})
    rig.agent = agent
    assert rig.play().reason == "undelivered"
    rig.shell("! ralph deliver && git checkout text && ralph deliver")
    assert rig.text("text") == "theirs\n"


def test_a_branch_is_carried_on_and_not_rewritten(rig):
    rig.prepare(*"abc")
    rig.play(worktree="true", max_iterations=1)
    was = rig.shell("git rev-parse ralph/work/main; touch scratch")
    rig.play(worktree="true", max_iterations=1)
    rig.shell("ralph deliver")
    assert (rig.shell("git rev-parse HEAD^"), rig.run().phase.reason) == (was, "max_iterations")
