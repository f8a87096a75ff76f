import pytest

from ralph_supervisor.errors import RalphError
from ralph_supervisor.plans import queries
from tests.plans.helpers import CHECKLIST, PRD, keys, prd, story, titles

PHASES = """
# One
## Tasks
- [ ] Chart
  - [ ] Axes
- [!] Feed
  - [ ] Retry
- [x] Read
  - [ ] Gaps
# Two
## Tasks
- [ ] Export
# Optional
- [ ] Themes
"""


@pytest.mark.parametrize(
    ("parked", "busy", "assigned"),
    [
        ([], [], "Chart"),
        (["Chart"], [], "Gaps"),
        (["Chart", "Gaps"], [], "Export"),
        (["Chart", "Gaps", "Export"], [], None),
        ([], ["Chart"], "Gaps"),
        ([], ["Chart", "Gaps"], None),
    ],
)
def test_the_next_task_is_one_that_nothing_holds_up(parked, busy, assigned):
    plan = CHECKLIST.parse(PHASES)
    parked, busy = ([keys(plan)[title] for title in each] for each in (parked, busy))
    task = queries.assignable(plan, parked, busy)
    assert (task and task.title) == assigned


def test_a_story_waits_for_those_it_depends_on():
    plan = PRD.parse(prd(story(1, "A"), story(2, "B", dependsOn=["US-1"]), story(3, "C")))
    assert queries.assignable(plan, [], ["US-1"]).id == "US-3"
    assert queries.assignable(plan, ["US-1", "US-3"]) is None


def test_descendants_reach_every_depth():
    plan = CHECKLIST.parse("- [ ] A\n  - [ ] B\n    - [ ] C\n- [ ] D\n")
    assert titles(queries.descendants(plan, keys(plan)["A"])) == ["B", "C"]


def test_only_a_task_that_was_there_and_open_is_newly_ticked():
    before = CHECKLIST.parse("- [ ] A\n  - [ ] B\n- [ ] C\n- [!] D\n- [ ] E\n- [x] F\n- [ ] G\n")
    after = CHECKLIST.parse("- [x] C\n- [-] D\n- [!] G\n- [x] New\n## Future\n- [ ] E\n", before)
    assert titles(queries.newly_ticked(before, after)) == ["C"]


def test_a_task_is_found_by_id_title_or_a_part_of_it():
    plan = PRD.parse(prd(story(1, "Log in"), story(10, "Log in by mail"), story(2, "登记雨伞")))
    found = [queries.lookup(plan, words).id for words in ("us-1", "log  IN", "mail", "雨伞")]
    assert found == ["US-1", "US-1", "US-10", "US-2"]


def test_tasks_with_one_title_can_still_be_named():
    plan = CHECKLIST.parse("- [ ] Test\n- [ ] Test\n")
    with pytest.raises(RalphError, match=plan.tasks[1].key):
        queries.lookup(plan, "Test")
    assert queries.lookup(plan, plan.tasks[1].key) is plan.tasks[1]


@pytest.mark.parametrize("words", ["deploy", " "])
def test_words_that_match_nothing_get_a_list_of_the_tasks(words):
    with pytest.raises(RalphError, match="The plan has: Test"):
        queries.lookup(CHECKLIST.parse("- [ ] Test\n"), words)


def test_words_do_not_name_the_task_that_forbids_them():
    with pytest.raises(RalphError, match="No task matches"):
        queries.lookup(CHECKLIST.parse("- [ ] Do not encrypt the backups"), "Encrypt the backups")
