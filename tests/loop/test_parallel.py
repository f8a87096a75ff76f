import pytest

from ralph_supervisor.errors import RalphError
from tests.loop.rig import CHECK, PLAN, honest, write


def meet(call, folder, count):
    """The call lasts until `count` calls have begun."""
    (folder / f"call{call.number}").touch()
    call.command = f'until [ -e "{folder}/call{count}" ]; do sleep 0.02; done'


def worktrees(rig):
    return rig.shell("git worktree list").count("\n")


def test_tasks_under_one_heading_run_together_and_headings_in_order(rig, tmp_path):
    def agent(call):
        meet(call, tmp_path, 3)
        seen[call.title] = sorted(path.name for path in call.root.glob("src/?"))
        call.write("progress.txt", (call.root / "progress.txt").read_text() + f"{call.title}\n")
        return honest(call)

    seen = {}
    plan = "## One\n- [ ] a\n- [ ] b\n- [ ] c\n## Two\n- [ ] d\n"
    rig.prepare(plan=plan, files={"progress.txt": ""})
    rig.agent = agent
    assert rig.play(parallel=4).exit_code == 0
    assert seen == {"a": [], "b": [], "c": [], "d": ["a", "b", "c"]}
    assert sorted(rig.text("progress.txt").split()) == list("abcd")
    assert (worktrees(rig), rig.shell("git status --porcelain")) == (0, "")


def test_a_conflict_sends_the_task_back_on_top_of_the_new_state(rig, tmp_path):
    def agent(call):
        meet(call, tmp_path, 2)
        if call.title in "ab":
            call.write("src/base", (call.root / "src/base").read_text() + f"{call.title}\n")
        return honest(call)

    rig.prepare("a", "b")
    rig.agent = agent
    assert rig.play(parallel=2).exit_code == 0
    assert "conflicts in src/base" in rig.calls[2].prompt
    assert sorted(rig.text("src/base").split()) == ["a", "b", "fine"]


def test_work_that_fails_only_when_merged_never_lands(rig, tmp_path):
    rig.prepare("a", "b", files={"check.sh": "! test -e src/a -a -e src/b"})
    rig.agent = lambda call: meet(call, tmp_path, 2) or honest(call)
    assert rig.play(parallel=2).exit_code == 3
    assert rig.green()
    assert rig.text().count("[x]") == 1
    assert rig.shell("git branch --list 'ralph/parked/*'")


def test_the_caps_are_shared(rig):
    rig.prepare(*"abcdef")
    assert rig.play(parallel=4, max_iterations=3).reason == "max_iterations"
    assert len(rig.calls) == 3


def test_tasks_that_an_agent_adds_reach_the_plan(rig):
    def agent(call):
        if call.title == "a":
            call.edit_plan("- [ ] b\n", "- [ ] b\n- [ ] c\n")
        return honest(call)

    rig.prepare("a", "b")
    rig.agent = agent
    assert rig.play(parallel=2).exit_code == 0
    assert rig.text() == "- [x] a\n- [x] b\n- [x] c\n"


def test_each_checkout_is_set_up_once_and_what_that_makes_is_nobodys_work(
    rig, tmp_path, monkeypatch
):
    rig.prepare(*"abc", files={"check.sh": f"test -e made || exit 1\n{CHECK}"})
    monkeypatch.setenv("WORKTREE_SETUP", "false")
    with pytest.raises(RalphError, match="WORKTREE_SETUP"):
        rig.play(parallel=2)
    monkeypatch.setenv("WORKTREE_SETUP", f"touch made; pwd >> {tmp_path}/runs")
    assert rig.play(parallel=2).exit_code == 0
    assert len((tmp_path / "runs").read_text().splitlines()) == 2
    assert not (rig.root / "made").exists()


@pytest.mark.parametrize("ignored", ["", ".ralph/\n"])
@pytest.mark.parametrize("parallel", [1, 2])
def test_a_night_in_a_worktree_leaves_the_users_tree_alone(rig, ignored, parallel):
    rig.prepare(*"abc", files={".gitignore": ignored})
    write(rig.root, {"mine": "mine"})
    flags = {"worktree": "true", "parallel": parallel}
    assert rig.play(**flags, max_iterations=1).reason == "max_iterations"
    assert rig.play(**flags).exit_code == 0
    assert sorted(title for title in rig.titles() if title in "abc") == list("abc")
    assert (rig.shell("git status --porcelain"), worktrees(rig)) == ("?? mine", 0)
    assert "[x]" not in rig.text(PLAN)
    files = rig.shell(f"git ls-tree -r --name-only {rig.run().branch}").split()
    assert {"src/a", "src/b", "src/c"} <= set(files) and "mine" not in files
    rig.shell("ralph deliver")
    assert rig.text(PLAN).count("[x]") == 3
    assert rig.shell("git status --porcelain; git branch") == "?? mine\n* main"
