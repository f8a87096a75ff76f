import signal
import subprocess
import sys

import msgspec
import pytest

from ralph_supervisor.workspace import checkpoints
from ralph_supervisor.workspace.model import SetAside
from tests.workspace.kitchen import COMMIT, GC, LARGE, PLAN, TICK, Kitchen, files_in

SUBMODULE = (
    "git init -q lib; cd lib; echo 1 > a; git add a; git commit -qm a; echo mine > b; cd ..; "
    f"git submodule add ./lib lib; {COMMIT}"
)
# Parks, and dies like a killed supervisor just before its Nth git command.
KILLED_PARKING = """
import os, pathlib, sys, msgspec
from ralph_supervisor.workspace.model import Span
from tests.workspace.kitchen import Kitchen
kitchen, left = Kitchen(pathlib.Path(sys.argv[1])), [int(sys.argv[2])]
kitchen.spans = msgspec.json.decode(sys.argv[3], type=list[Span])
def count_down(event, _):
    left[0] -= event == "subprocess.Popen"
    if left[0] < 0 and event != "os.kill":
        os.kill(os.getpid(), 9)
sys.addaudithook(count_down)
kitchen.park()
"""


@pytest.fixture
def kitchen(repo):
    return Kitchen.stocked(repo)


def test_the_attempt_is_undone_by_a_new_commit_and_the_plan_and_notes_stay(kitchen):
    span = kitchen.call(f"echo burnt > src/soup.py; echo hot >> .ralph/AGENT.md; {TICK}; {COMMIT}")

    aside = kitchen.park()

    assert (aside.branch, aside.paths) == ("ralph/parked/soup", ("src/soup.py",))
    assert kitchen.sh("git rev-parse HEAD^") == span.after.head
    assert kitchen.sh("git diff --name-only HEAD~2") == f".ralph/AGENT.md\n{PLAN}"
    assert kitchen.sh(f"git diff --name-only HEAD...{aside.branch}") == "src/soup.py"
    assert kitchen.status() == []


def test_a_branch_of_the_same_name_is_never_overwritten(kitchen):
    kitchen.call("echo first > src/soup.py")
    kitchen.park()
    kitchen.spans.clear()
    kitchen.call("echo second > src/soup.py")

    assert kitchen.park().branch == "ralph/parked/soup-2"
    assert kitchen.sh("git show ralph/parked/soup:src/soup.py") == "first"


def test_parking_works_beside_a_branch_called_ralph_and_with_any_name(kitchen):
    kitchen.sh("git branch ralph")
    kitchen.call("echo burnt > src/soup.py")

    aside = kitchen.workspace.set_aside("../汤 @{1}.lock", kitchen.spans)

    assert aside.branch == "ralph-parked/汤-1-lock"


def test_secrets_dependencies_and_large_files_are_neither_saved_nor_removed(kitchen):
    kitchen.call(
        f"echo burnt > src/soup.py; echo KEY=1 > .env.local; {LARGE}model.bin; mkdir -p env/bin "
        "web/node_modules; touch env/pyvenv.cfg env/bin/python web/node_modules/a.js"
    )
    expected = files_in(kitchen.root).keys()

    aside = kitchen.park()

    assert aside.paths == ("src/soup.py",)
    assert files_in(kitchen.root).keys() == expected
    assert kitchen.sh(f"git diff --name-only HEAD {aside.branch}") == "src/soup.py"


def test_what_the_agent_should_not_have_committed_leaves_the_commit_but_not_the_disk(kitchen):
    kitchen.call(
        f"echo KEY=1 > .env; {LARGE}model.bin; mkdir env; touch env/pyvenv.cfg env/python; {COMMIT}"
    )

    assert kitchen.park().paths == ()
    assert kitchen.status() == ["?? .env", "?? env/python", "?? env/pyvenv.cfg", "?? model.bin"]


def test_an_ignored_file_in_a_folder_that_took_a_files_place_is_moved_not_deleted(kitchen):
    kitchen.call("rm src/bread.py; mkdir src/bread.py; echo a > src/bread.py/a")
    kitchen.sh("echo diary > src/bread.py/mine.log")

    kitchen.park()

    assert kitchen.read("src/bread.py") == "bread\n"
    assert kitchen.read("src/bread.py.moved-by-ralph-1/mine.log") == "diary\n"


def test_nothing_is_written_or_removed_through_a_symbolic_link(kitchen, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    kitchen.call("echo new > src/new.py; echo burnt > src/soup.py")
    kitchen.sh("mv src/* ../elsewhere; rmdir src; ln -s ../elsewhere src")
    expected = files_in(tmp_path / "elsewhere")

    kitchen.park()

    assert files_in(tmp_path / "elsewhere") == expected


def test_a_private_file_stays_private(kitchen):
    kitchen.sh("chmod 600 src/soup.py")
    kitchen.call("echo burnt > src/soup.py")

    kitchen.park()

    assert (kitchen.root / "src/soup.py").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("setting", ["autocrlf true", "autocrlf input", "fileMode false"])
def test_line_ends_and_modes_come_back_whatever_git_would_make_of_them(repo, setting):
    write = "printf 'a\\nb\\n' > unix$1; printf 'a\\r\\nb\\r\\n' > dos$1; chmod +x unix$1"
    kitchen = Kitchen.stocked(
        repo, f"git config core.{setting}; make() {{ {write}; }}; make; {COMMIT}; make -untracked"
    )
    expected = files_in(repo), kitchen.status()
    kitchen.call(f"echo burnt | tee unix* dos*; {COMMIT}")

    kitchen.park()

    assert (files_in(repo), kitchen.status()) == expected


def test_an_edit_after_the_last_call_can_be_had_back_from_the_branch(kitchen):
    kitchen.call("echo burnt > src/soup.py")
    kitchen.sh("echo salt >> src/soup.py; echo mine > src/bread.py")

    aside = kitchen.park()

    assert kitchen.sh(f"git show {aside.branch}:src/soup.py") == "burnt\nsalt"
    assert kitchen.status() == [" M src/bread.py"]


def test_the_users_commit_between_calls_stays(kitchen):
    kitchen.call(f"echo burnt > src/soup.py; {COMMIT}")
    kitchen.sh(f"echo rye > src/bread.py; {COMMIT}")
    kitchen.call(f"echo charred > src/soup.py; {COMMIT}")

    assert kitchen.park().paths == ("src/soup.py",)
    assert kitchen.sh("git show HEAD:src/bread.py") == "rye"
    assert kitchen.status() == []


def test_a_submodule_that_the_agent_moved_goes_back_with_the_users_files_in_it(kitchen):
    kitchen.sh(SUBMODULE)
    kitchen.call(f"cd lib; echo 2 > a; git commit -qam b; cd ..; {COMMIT}")

    assert kitchen.park().paths == ("lib", "lib/a")
    assert (kitchen.read("lib/a"), kitchen.read("lib/b")) == ("1\n", "mine\n")
    assert kitchen.sh("git status --porcelain --ignore-submodules=untracked") == ""


def test_uncommitted_work_in_a_submodule_is_set_aside_on_a_branch_there(kitchen):
    kitchen.sh(f"{SUBMODULE}; echo mine >> lib/a")
    kitchen.call("echo agent >> lib/a")
    assert kitchen.workspace.worked(kitchen.spans)

    aside = msgspec.json.decode(msgspec.json.encode(kitchen.park()), type=SetAside)
    assert kitchen.read("lib/a") == "1\nmine\n"
    assert kitchen.sh(f"git -C lib show {aside.branch}:a") == "1\nmine\nagent"

    kitchen.workspace.put_back(aside, "Put the soup back")
    assert kitchen.read("lib/a") == "1\nmine\nagent\n"


@pytest.mark.parametrize("harm", ["rm fixture.pem", f"echo broken > fixture.pem; {COMMIT}"])
def test_a_tracked_file_named_like_a_secret_is_restored_where_git_holds_both_versions(
    kitchen, harm
):
    kitchen.sh(f"echo certificate > fixture.pem; {COMMIT}")
    kitchen.call(harm)

    kitchen.park()

    assert (kitchen.read("fixture.pem"), kitchen.status()) == ("certificate\n", [])


def test_a_merge_left_half_done_is_parked_with_its_markers(kitchen):
    kitchen.sh(
        f"git switch -qc side; echo rye > src/bread.py; echo s > side; {COMMIT}; git switch -q -; "
        f"echo spelt > src/bread.py; {COMMIT}; echo mine >> src/soup.py"
    )
    kitchen.call("git merge side || true")

    aside = kitchen.park()

    assert kitchen.status() == [" M src/soup.py"]
    assert "<<<<<<<" in kitchen.sh(f"git show {aside.branch}:src/bread.py")


def test_putting_back_saves_what_the_user_changed_meanwhile(kitchen):
    kitchen.call("echo burnt > src/soup.py")
    aside = kitchen.park()
    kitchen.sh("echo mine > src/soup.py")

    kitchen.workspace.put_back(aside, "Put the soup back")

    [saved] = checkpoints.listed(kitchen.project)
    assert kitchen.sh(f"git show {saved.commit}:src/soup.py") == "mine"
    assert (kitchen.read("src/soup.py"), kitchen.status()) == ("burnt\n", [])


def test_parking_can_be_killed_part_way_and_run_again(kitchen, pytestconfig, tmp_path):
    kitchen.sh("echo staged > src/bread.py; git add src; echo mine >> src/bread.py; echo u > u")
    expected = files_in(kitchen.root), kitchen.status()
    kitchen.call(f"rm src/soup.py; echo new > new; echo agent >> src/bread.py; {COMMIT}")
    spans, steps = msgspec.json.encode(kitchen.spans), 0
    while True:
        copy = tmp_path / f"killed-{steps}"
        kitchen.sh(f"cp -R . {copy}")
        argv = [sys.executable, "-c", KILLED_PARKING, copy, str(steps), spans]
        result = subprocess.run(argv, cwd=pytestconfig.rootpath, capture_output=True)
        again = Kitchen(copy)
        aside = again.workspace.set_aside("soup", kitchen.spans)

        assert (files_in(copy), again.status()) == expected
        assert again.sh("git branch --list 'ralph/*'").split() == ["ralph/parked/soup"]
        assert again.sh(f"git show {aside.branch}:new") == "new"
        if result.returncode != -signal.SIGKILL:
            break
        steps += 5
    assert result.returncode == 0, result.stderr
    assert steps > 10


@pytest.mark.parametrize("restart", [False, True])
def test_a_garbage_collection_in_the_middle_of_a_task_loses_nothing(kitchen, restart):
    kitchen.sh("git config core.autocrlf input; printf 'mine\\r\\n' > draft; echo mine > a.log")
    files = files_in(kitchen.root)
    kitchen.call(f"echo one >> draft; echo > .gitignore; {GC}")
    if restart:
        kitchen.restarted()
    kitchen.call(f"echo two >> draft; {GC}")

    branch = kitchen.park().branch

    assert files_in(kitchen.root) == files
    assert kitchen.sh(f"git show {branch}:draft").split() == ["mine", "one", "two"]
