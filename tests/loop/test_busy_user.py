"""A person goes on working at random moments. No byte of theirs is lost, changed or committed.

RALPH_USER_RUNS=500 plays the full share.
"""

import os
import random
import subprocess

import pytest

from ralph_supervisor.engine import actions
from ralph_supervisor.errors import RalphError
from tests.loop.rig import PLAN, honest

RUNS = int(os.environ.get("RALPH_USER_RUNS", "12"))
TASKS = "abcd"
SHARED = "".join(f"top {n}\n" for n in range(5)) + "".join(f"end {n}\n" for n in range(5))


class User:
    """Each line that they write is unlike any other, so it can be looked for afterwards."""

    def __init__(self, rig, rng):
        self.rig, self.rng, self.lines = rig, rng, {}

    def git(self, command):
        return subprocess.run(
            command, shell=True, cwd=self.rig.root, capture_output=True, text=True
        )

    def act(self):
        for _ in range(self.rng.randint(1, 2)):
            self.rng.choice([self.edit] * 4 + [self.use_git] * 5)()

    def edit(self):
        name = self.rng.choice(["shared", "mine", "mine", "diary", "secret.local", "src/c"])
        file, line = self.rig.root / name, f"USER-{len(self.lines)}-"
        self.lines[line] = name
        file.write_text(f"{line}\n" + (file.read_text() if file.exists() else ""))

    def use_git(self):
        self.git(
            self.rng.choice(
                [
                    "git add mine shared",
                    "git commit -qm user",
                    "git commit -qam user",
                    "git log -1 --format=%s | grep -q user && git commit -q --amend -am 'user 2'",
                    "git stash -q",
                    "git stash pop -q",
                    "git switch -qC side-$(git rev-list --count --all)",
                    "git switch -q main",
                    "git switch -q main",
                    "git pull -q --rebase --autostash . upstream",
                    "git pull -q --no-rebase --no-edit . upstream",
                    "git rebase -q --autostash -x false HEAD^",
                    "git rebase --continue",
                ]
            )
        )

    def tidy_up(self):
        self.git("GIT_EDITOR=true git rebase --continue; git switch -q main")

    def kept(self):
        """All that they could get at: files, the index, branches and stashes."""
        autostash = "$(cat .git/rebase-merge/autostash .git/MERGE_AUTOSTASH 2>/dev/null)"
        stashes = f"$(git stash list --format=%H) {autostash}"
        history = f"git log -p -m HEAD --exclude='ralph/*' --branches {stashes}"
        return self.git(
            f"cat shared mine diary secret.local src/c; git diff --cached; {history}"
        ).stdout


@pytest.mark.parametrize("seed", range(RUNS))
def test_a_busy_user(rig, seed, monkeypatch):
    rng = random.Random(seed)
    user, perform, made = User(rig, rng), actions.Actions.perform, set()

    async def with_the_user(self, action, interrupt):
        if rng.random() < 0.12:
            user.act()
        result = await perform(self, action, interrupt)
        made.update(new.heads[""] for new in getattr(result, "commits", ()))
        return result

    def agent(call):
        if call.title in "bc":
            with (call.root / {"b": "shared", "c": "src/c"}[call.title]).open("a") as file:
                file.write(f"from {call.title}\n")
        if call.title == "c":
            return call.tick() or call.commit() or call.report()
        if call.title == "d" and seed % 3 == 0:
            call.do(f"BROKEN {call.number}")
            return call.report()
        return honest(call)

    rig.prepare(*TASKS, files={"shared": SHARED, "mine": "", ".gitignore": "*.local\n"})
    rig.shell("git switch -qc upstream; touch new; git add new; git commit -qm up; git switch -q -")
    rig.agent = agent
    monkeypatch.setattr(actions.Actions, "perform", with_the_user)
    ends = [rig.play()]
    monkeypatch.setattr(actions.Actions, "perform", perform)
    user.tidy_up()
    if ends[0].exit_code and user.git("git symbolic-ref HEAD").stdout == "refs/heads/main\n":
        try:
            ends.append(rig.play(auto_reset_circuit="true"))
        except RalphError as refusal:
            assert "in progress" in str(refusal)

    assert all(end.reason != "error" for end in ends), ends
    kept = user.kept()
    assert [line for line in user.lines if line not in kept] == []
    parked = rig.shell("git for-each-ref --format='%(objectname)' refs/heads/ralph/parked").split()
    for commit in filter(
        lambda each: not user.git(f"git cat-file -e {each}").returncode, [*made, *parked]
    ):
        changed = rig.shell(f"git show --format= -U0 {commit}").splitlines()
        assert not [line for line in changed if line.startswith("+USER")]
    assert "+BROKEN" not in rig.shell("git log -p --exclude='ralph/*' --branches")
    assert not (rig.root / ".git/index.lock").exists()
    rig.shell("git fsck --no-dangling")
    if ends[-1].exit_code == 0:
        files = rig.shell("git ls-tree -r --name-only main").split()
        assert {"src/a", "src/b", "src/d"} <= set(files)
        assert rig.shell(f"git show main:{PLAN}").count("[x]") == len(TASKS)
