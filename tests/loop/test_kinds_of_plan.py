import json
import re

import pytest

from ralph_supervisor.errors import RalphError
from tests.loop.rig import PLAN

STORIES = """\
{\r
\t"branchName": "ralph/厨房",\r
\t"userStories": [\r
\t\t{"id": "S1", "title": "a", "priority": 1, "dependsOn": ["S2"], "passes": false},\r
\t\t{"id": "S2", "title": "b", "priority": 2, "verify": "test -e src/b", "passes": false},\r
\t\t{"id": "S3", "title": "c", "priority": 3, "acceptanceCriteria": ["煮饭"], "passes": false}\r
\t]\r
}"""


def prepare(rig, stories=STORIES):
    rig.prepare(files={PLAN: None, "prd.json": stories})


def do_story(call, content="fine"):
    if call.title.startswith("S"):
        story, name = call.title.split()
        call.write(f"src/{name}", content)
        plan = (call.root / "prd.json").read_bytes().decode()
        call.write("prd.json", re.sub(rf'("id": "{story}".*)false', r"\1true", plan))
    return call.report(signal=False)


@pytest.mark.parametrize("parallel", [1, 3])
def test_stories_are_done_in_order_on_their_branch_and_only_the_marks_change(rig, parallel):
    prepare(rig)
    rig.agent = do_story
    assert rig.play(parallel=parallel).exit_code == 0
    assert rig.titles().index("S2 b") < rig.titles().index("S1 a")
    assert "煮饭" in rig.calls[rig.titles().index("S3 c")].prompt
    assert (rig.root / "prd.json").read_bytes().decode() == STORIES.replace("false", "true")
    assert rig.shell("git branch --show-current") == "ralph/厨房"
    assert "feat: S2 - b" in rig.shell("git log --format=%s")


def test_each_story_gets_a_fresh_session_and_each_session_is_in_the_history(rig):
    prepare(rig)
    rig.agent = do_story
    rig.play()
    assert not any(call.request.resume for call in rig.calls)
    assert len(list(rig.root.glob(".ralph/sessions/history/*"))) == len(rig.calls)


def test_a_parked_story_holds_back_only_those_that_depend_on_it(rig):
    prepare(rig)
    rig.agent = lambda call: do_story(call, f"BROKEN {call.number}" if "S2" in call.title else "")
    assert rig.play().reason == "tasks_parked"
    stories = json.loads(rig.text("prd.json"))["userStories"]
    assert [story["passes"] for story in stories] == [False, False, True]
    assert rig.green()


def test_a_bad_branch_name_is_refused_with_its_place(rig):
    prepare(rig, STORIES.replace("厨房", "a..b"))
    with pytest.raises(RalphError, match=r"prd\.json: branchName 'ralph/a\.\.b' is not"):
        rig.play()


def test_a_plan_outside_the_repository_is_judged_like_any_other(rig, tmp_path):
    def agent(call):
        call.write("src/a", "BROKEN" if call.attempt == 1 else "fine")
        call.write(re.search("Plan: (.*)", call.prompt)[1], "- [x] a\n")
        return call.report(signal=True)

    (plan := tmp_path / "我的 plan.md").write_text("- [ ] a\n")
    rig.prepare(files={PLAN: None})
    rig.agent = agent
    assert rig.play(plan_file=plan).exit_code == 0
    assert (rig.titles(), plan.read_text()) == (["a", "a"], "- [x] a\n")
    assert rig.shell("git status --porcelain") == ""


@pytest.mark.parametrize(("content", "status"), [("BROKEN", "COMPLETE"), ("fine", "BLOCKED")])
def test_with_no_tasks_a_signal_about_work_that_was_parked_ends_nothing(rig, content, status):
    def agent(call):
        call.write("src/a", f"{content} {call.number}")
        return call.report(signal=True, status=status)

    rig.prepare(files={PLAN: None})
    rig.agent = agent
    assert rig.play().exit_code == 3
