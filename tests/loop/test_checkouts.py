"""The agent's copy, in repositories and moments of every awkward kind."""

import os
import stat
import sys

import pytest

from ralph_supervisor.errors import RalphError
from ralph_supervisor.project import locate
from tests.loop.rig import CHECK, PLAN, honest, shell, write
from tests.loop.test_your_files import doing


def finishes(rig, **flags):
    end = rig.play(**flags)
    assert end.exit_code == 0, end.message
    assert rig.shell("git show HEAD:./src/a HEAD:./src/b") == "fine\nfine"
    assert "[ ]" not in rig.text()


@pytest.mark.parametrize(
    "making",
    [
        "cp -a SOURCE here; cd here; git switch -q --detach",
        "git -C SOURCE worktree add -q $PWD/here",
        "git -C SOURCE commit -qm two --allow-empty; git clone -q --depth 1 file://SOURCE here",
        "git clone -q SOURCE here; cd here; git sparse-checkout set --cone src .ralph",
        "cp -a SOURCE here; cd here; git update-index --split-index; git gc -q",
        "cp -a SOURCE here; cd here; git branch ralph; git update-index --assume-unchanged far/x",
        "cp -a SOURCE here; cd here; rm -rf .git; git init -q --object-format=sha256; ADD",
        "cp -a SOURCE here; cd here; rm -rf .git; git init -q --ref-format=reftable && ADD",
    ],
)
def test_kinds_of_repository(rig, tmp_path, making):
    if "reftable" in making and "ref-format" not in shell(tmp_path, "git init -h; true"):
        pytest.skip("this git has no reftable")
    rig.prepare("a", "b", files={"far/x": "x\n"})
    making = making.replace("SOURCE", str(rig.root)).replace("ADD", "git add -A; git commit -qm x")
    shell(tmp_path, making)
    rig.root = tmp_path / "here"
    doing(rig, 'git log >/dev/null; test -z "$(git status --porcelain)"', "b")
    finishes(rig)
    assert rig.shell("git status --porcelain; git show HEAD:far/x") == "x"
    assert (rig.calls[0].root / "far").exists() == ("sparse" not in making)


def test_no_commit_yet(rig):
    rig.prepare("a", "b", files={"src/base": "mine\n"})
    rig.shell("rm -rf .git; git init -q")
    finishes(rig)
    assert rig.shell("git ls-tree -r --name-only HEAD").split() == ["src/a", "src/b"]


def test_large_file_storage(rig, needs):
    needs("git-lfs")
    rig.shell("git init -q; git lfs install --local; git lfs track '*.bin'")
    rig.prepare("a", "b", files={"old.bin": "old\n"})
    doing(rig, "grep -qx old old.bin; echo new > new.bin")
    finishes(rig)
    assert rig.shell("git show HEAD:new.bin").startswith("version https")
    assert rig.shell("rm new.bin; git checkout -q new.bin; cat new.bin; git status -s") == "new"


def test_work_in_a_submodule_is_committed_there_and_recorded_above(rig, tmp_path):
    shell(tmp_path, "git init -q lib; cd lib; echo 1 > x; git add x; git commit -qm one")
    rig.prepare("a", "b")
    rig.shell(
        f"git -c protocol.file.allow=always submodule -q add {tmp_path}/lib; git commit -qm sub"
    )
    doing(rig, "echo 2 > lib/x")
    finishes(rig)
    assert rig.shell("git -C lib show HEAD:x; git status --porcelain") == "2"


def test_the_copy_is_private_has_no_space_and_leads_nowhere_else(rig, home, tmp_path):
    rig.prepare("a", "b", files={".gitignore": "env/\n*.local\n"})
    rig.root = rig.root.rename(tmp_path / "my project")
    write(rig.root, {"env/run": f"#!{rig.root}/env/python\n", "db.local": f"{rig.root}/db\n"})
    (rig.root / "env/link").symlink_to(rig.root / "src")
    finishes(rig)
    copy = rig.calls[0].root
    assert " " not in str(copy) and stat.S_IMODE(copy.parents[1].stat().st_mode) == 0o700
    assert (copy / "env/link").resolve() == copy / "src"
    assert shell(copy, "cat env/run db.local") == f"#!{copy}/env/python\n{copy}/db"
    assert not locate(rig.root).objects_dir.exists()


def test_a_later_start_copies_only_what_changed(rig):
    files = {".gitignore": "node_modules/\n", "node_modules/same": "1", "node_modules/new": "1"}
    rig.prepare("a", "b", files=files | {"node_modules/gone": "1"})
    rig.play(max_iterations=1)
    modules = rig.calls[0].root / "node_modules"
    before = (modules / "same").stat().st_ctime_ns
    rig.shell("cd node_modules; rm gone; printf 2 > new; touch -r same new")
    finishes(rig)
    assert (modules / "same").stat().st_ctime_ns == before
    assert shell(modules, "ls; cat new") == "new\nsame\n2"


@pytest.mark.parametrize("how", ["rm -rf ~/.local/state/ralph", "ralph clean", "move"])
def test_a_task_stopped_midway_carries_on(rig, tmp_path, how):
    rig.prepare("a", "b")
    rig.agent = lambda call: call.write("src/half") or call.report()
    rig.play(max_iterations=1)
    assert not (rig.root / "src/half").exists()
    if how == "move":
        rig.root = rig.root.rename(tmp_path / "elsewhere")
    else:
        rig.shell(how)
    rig.agent = honest
    finishes(rig)
    assert rig.shell("git ls-files src/half")


def test_a_checkout_deleted_during_a_call_is_made_again(rig):
    def agent(call):
        outcome = honest(call)
        call.command = "rm -rf " + str(call.root.parents[1]) if call.number == 1 else "true"
        return outcome

    rig.prepare("a", "b")
    rig.agent = agent
    finishes(rig)


def test_a_project_moved_during_a_call_is_not_made_again_and_carries_on(rig, tmp_path):
    def agent(call):
        call.command = f"mv {rig.root} {tmp_path}/moved" if call.number == 1 else "true"
        return honest(call)

    rig.prepare("a", "b")
    rig.agent = agent
    with pytest.raises(RalphError, match="moved or deleted"):
        rig.play()
    assert not rig.root.exists()
    rig.root = tmp_path / "moved"
    finishes(rig, resume=True)


def test_a_key_that_wants_a_passphrase_refuses_the_start(rig, needs):
    needs("ssh-keygen")
    rig.prepare("a")
    rig.shell("ssh-keygen -qt ed25519 -N made-up -f ~/key; git config user.signingKey ~/key")
    rig.shell("git config gpg.format ssh; git config commit.gpgSign true")
    with pytest.raises(RalphError, match="cannot sign"):
        rig.play()
    assert not rig.calls


def test_a_hook_that_asks_a_person_refuses_the_start(rig):
    rig.prepare("a")
    write(rig.root, {".git/hooks/pre-commit": "#!/bin/sh\nread answer < /dev/tty\n"})
    rig.shell("chmod +x .git/hooks/pre-commit")
    with pytest.raises(RalphError, match="pre-commit hook cannot work"):
        rig.play()


@pytest.mark.skipif(sys.platform != "linux", reason="needs inotify")
def test_checks_that_read_the_users_folder_refuse_the_start(rig):
    rig.prepare("a", "b", files={"check.sh": f"cd {rig.root}\n{CHECK}"})
    with pytest.raises(RalphError, match=r"reads src/base in your folder.*--in-place"):
        rig.play()
    finishes(rig, in_place="true")


def test_an_environment_elsewhere_imports_from_the_copy(rig, tmp_path, monkeypatch):
    shell(tmp_path, f"{sys.executable} -m venv --without-pip env")
    (packages,) = tmp_path.glob("env/lib/*/site-packages")
    write(packages, {"_project.pth": f"{rig.root}/lib\n"})
    monkeypatch.setenv("PATH", str(tmp_path / "env/bin"), prepend=os.pathsep)
    rig.prepare("a", files={"lib/units.py": "", "check.sh": "python -B -c 'import units'"})
    doing(rig, "echo 'raise SystemExit(1)' > lib/units.py")
    assert rig.play().exit_code == 3
    assert rig.text("lib/units.py") == "" and "[x]" not in rig.text(PLAN)


def test_in_place_it_waits_while_the_folder_is_on_another_branch(rig):
    def user():
        is_waited_for = "not on main" in rig.run().phase.reason
        if is_waited_for or not reasons:
            reasons.append(rig.run().phase.reason)
            rig.shell("git switch -q main" if is_waited_for else "git switch -qc other")

    reasons = []
    rig.prepare("a", "b")
    rig.clock.on_nap = user
    finishes(rig, in_place="true", max_calls_per_hour=1)
    assert len(reasons) == 2
    assert rig.shell("git ls-tree -r --name-only other src").split() == ["src/a", "src/base"]
