import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ralph_supervisor.plans.file import PlanFile
from ralph_supervisor.plans.model import Mark
from ralph_supervisor.plans.queries import dropped, find, is_owed, summarize
from tests.plans.helpers import (
    CHECKLIST,
    PRD,
    READABLE,
    SAMPLES,
    TITLES,
    keys,
    odd_versions,
    prd,
    story,
    titles,
)

PLAN = """# Pantry

## Now
- [ ] Convert cups
  verify: `make cups`
- [ ] Halve a recipe
  - [ ] Round eggs
  - [x] Keep the pan

## Next
- [ ] Swap yeast

## Optional
- [ ] Dark theme
"""


def restored(file, text, edited):
    before = file.parse(text)
    after = file.parse(edited, before)
    plan = file.with_restored(after, before, [task.key for task in dropped(before, after)])
    assert dropped(before, plan) == []
    return plan


def merged(file, base_text, home_text, lane_text):
    base = file.parse(base_text)
    return file.with_edits(file.parse(home_text, base), base, file.parse(lane_text, base))


@pytest.mark.parametrize("name", READABLE)
def test_any_sample_can_be_ticked_off_on_disk_with_its_keys_kept(name, tmp_path):
    (tmp_path / name).write_bytes((SAMPLES / name).read_bytes())
    file = PlanFile(tmp_path / name, ())
    before = file.read()
    file.write(file.with_marks(before, [task.key for task in before.tasks], Mark.DONE))
    after = file.read(before)
    assert [(task.key, task.mark) for task in after.tasks] == [
        (task.key, Mark.DONE) for task in before.tasks
    ]


@given(odd_versions(1), st.sampled_from(Mark), st.data())
def test_marking_boxes_changes_one_character_each(versions, mark, data):
    before = CHECKLIST.parse(versions[0])
    chosen = [task for task in before.tasks if data.draw(st.booleans())]
    after = CHECKLIST.with_marks(before, [task.key for task in chosen], mark)
    changed = sum(old != new for old, new in zip(before.text, after.text, strict=True))
    assert changed == sum(task.mark != mark for task in chosen)
    assert all(find(after, task.key).mark == mark for task in chosen)


@pytest.mark.parametrize(
    ("old", "mark", "new"),
    [
        ('"passes" :false ,"status":"todo"', Mark.DONE, '"passes" :true ,"status":"todo"'),
        ('"passes":\ttrue', Mark.OPEN, '"passes":\tfalse'),
        ('"complete": false', Mark.DONE, '"complete": true'),
        ('"status": "todo"', Mark.DONE, '"status": "done"'),
        ('"complete": true, "status": "done"', Mark.OPEN, '"complete": false, "status": "pending"'),
        ('"x": {"passes": false}', Mark.DONE, '"x": {"passes": false},\r\n\t"passes": true'),
        ('"x": 1.50', Mark.OPEN, '"x": 1.50'),
        ('"passes": true', Mark.BLOCKED, '"passes": false,\r\n\t"blocked": true'),
        ('"passes": true, "blocked": true', Mark.OPEN, '"passes": false, "blocked": false'),
    ],
)
def test_marking_a_story_changes_only_its_flag(old, mark, new):
    text = (
        '\ufeff{"note": "\\"passes\\": false ]", "stories": [{"id": "B", "priority": 2},\r\n'
        '{"id": "A", "title": "雨 \\u4f1e", "priority": 1,\r\n\t%s\r\n}]}'
    )
    assert PRD.with_marks(PRD.parse(text % old), ["A"], mark).text == text % new


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "edited",
    [
        PLAN.replace("- [ ] Convert cups\n  verify: `make cups`\n", ""),
        PLAN.replace("- [ ] Halve a recipe\n  - [ ] Round eggs\n  - [x] Keep the pan\n", ""),
        PLAN.replace("  - [ ] Round eggs\n", ""),
        PLAN.replace("- [ ] Swap yeast\n", ""),
        PLAN.replace("## Next\n- [ ] Swap yeast\n\n", ""),
        PLAN.replace("[ ] Halve", "[-] Halve").replace("[ ] Round", "[-] Round"),
        PLAN.replace("- [ ] Swap yeast\n", "") + "- [ ] Swap yeast\n",
        PLAN.replace("  - [ ] Round eggs\n", "") + "- [-] Round eggs\n",
    ],
)
def test_putting_a_task_back_gives_the_file_as_it_was(edited, newline):
    original, edited = (f"\ufeff{text.strip()}".replace("\n", newline) for text in (PLAN, edited))
    assert restored(CHECKLIST, original, edited).text == original


def test_tasks_whose_heading_became_optional_get_their_own_back():
    plan = restored(CHECKLIST, PLAN, PLAN.replace("## Now", "## Future"))
    assert titles(plan.tasks) == titles(CHECKLIST.parse(PLAN).tasks)
    assert plan.tasks[0].heading == "Now"


def test_putting_back_keeps_the_agents_other_edits():
    edited = PLAN.replace("- [ ] Swap yeast", "- [ ] Tag it") + "- [ ] Swap yeast\n  too hard\n"
    plan = restored(CHECKLIST, PLAN, edited.replace("[ ] Convert", "[x] Convert"))
    assert "## Next\n- [ ] Tag it\n- [ ] Swap yeast\n  too hard\n" in plan.text
    assert summarize(plan).done == 2


def test_a_fence_left_open_in_a_restored_task_hides_no_other():
    plan = restored(CHECKLIST, "- [ ] Plot\n```\nsample\n", "- [ ] Export\n")
    assert plan.text == "- [ ] Export\n- [ ] Plot\n```\nsample\n```\n"


@settings(max_examples=400)
@given(odd_versions(2))
def test_whatever_was_done_to_a_checklist_every_dropped_task_comes_back(versions):
    before = CHECKLIST.parse(versions[0])
    after = CHECKLIST.parse(versions[1], before)
    plan = restored(CHECKLIST, *versions)
    assert dropped(after, plan) == []
    assert len({task.key for task in plan.tasks}) == len(plan.tasks)


@given(st.sets(st.integers(0, 3)), st.sampled_from([2, "\t"]))
def test_deleted_stories_come_back_byte_for_byte(deleted, indent):
    stories = [story(n, TITLES[-n], priority=-n) for n in range(4)]
    kept = [each for n, each in enumerate(stories) if n not in deleted]
    text = prd(*stories, indent=indent)
    plan = restored(PRD, text, prd(*kept, indent=indent))
    assert plan.tasks == PRD.parse(text).tasks
    assert plan.text == text or not kept


def test_a_story_comes_back_with_what_it_depends_on_and_a_free_id():
    stories = story(1, "Basket", passes=True), story(2, "Pay", dependsOn=["US-1"]), story(3, "Ship")
    plan = restored(PRD, prd(*stories), prd(story(1, "Ship")))
    assert [task.name for task in plan.tasks] == ["US-1-2 Basket", "US-2 Pay", "US-1 Ship"]
    assert plan.tasks[1].depends_on == (keys(plan)["Basket"],)


def test_what_two_agents_add_in_one_place_is_all_kept():
    def with_lines(lines):
        return PLAN.replace("- [ ] Swap yeast\n", lines)

    home = with_lines("- [x] Swap yeast\n  dried is 1/3\n- [ ] Proof it\n")
    lane = with_lines("- [ ] Swap fresh yeast\n  see notes\n").replace("[ ] Convert", "[x] Convert")
    plan = merged(CHECKLIST, PLAN, home, lane + "\n## Found\n- [ ] Tag it\n")
    both = "- [x] Swap fresh yeast\n  see notes\n  dried is 1/3\n- [ ] Proof it\n"
    assert plan.text == with_lines(both) + "\n## Found\n- [ ] Tag it\n"


def test_a_new_task_does_not_come_between_another_and_its_notes():
    plan = merged(CHECKLIST, "- [ ] A\n", "- [ ] A\n  note\n", "- [ ] A\n- [ ] B\n")
    assert plan.text == "- [ ] A\n  note\n- [ ] B\n"


def test_a_task_that_two_agents_add_stands_once():
    assert merged(CHECKLIST, PLAN, *[f"- [ ] Tag it\n{PLAN}"] * 2).text == f"- [ ] Tag it\n{PLAN}"


def test_a_copy_cannot_delete_or_move_tasks():
    cups = "- [ ] Convert cups\n  verify: `make cups`\n"
    lane = PLAN.replace(cups, "").replace("- [ ] Swap yeast\n", "") + cups
    assert merged(CHECKLIST, PLAN, PLAN, lane).text == PLAN


@settings(max_examples=400)
@given(odd_versions(3))
def test_carrying_any_edits_over_loses_no_task_and_changes_no_mark(versions):
    home = CHECKLIST.parse(versions[1], CHECKLIST.parse(versions[0]))
    plan = merged(CHECKLIST, *versions)
    assert len({task.key for task in plan.tasks}) == len(plan.tasks)
    for task in home.tasks:
        now = find(plan, task.key)
        assert now and (now.mark, is_owed(now) or not is_owed(task)) == (task.mark, True)


def test_stories_that_two_agents_add_under_one_id_are_both_kept():
    base = prd(story(1, "Log in"), story(2, "Pay"), indent=2)
    home = prd(story(1, "Log in", passes=True), story(2, "Pay"), story(3, "Log out"), indent=2)
    extra = story(3, "Refund"), story(4, "Receipt", dependsOn=["US-3"])
    lane = prd(story(1, "Log in"), story(2, "Pay", passes=True, notes="卡"), *extra, indent=2)
    assert json.loads(merged(PRD, base, home, lane).text)["userStories"] == [
        story(1, "Log in", passes=True),
        story(2, "Pay", notes="卡"),
        story("3-2", "Refund"),
        story(4, "Receipt", dependsOn=["US-3-2"]),
        story(3, "Log out"),
    ]
    assert keys(merged(PRD, base, home, lane))["Log out"] == "US-3"


@st.composite
def prds(draw):
    """Any two of these look like one plan with stories deleted, added and renumbered."""
    ids = draw(st.lists(st.sampled_from([1, 2, "US-1", "US-2", "US-2-2"]), unique=True))
    stories = [
        {
            "id": each,
            "title": draw(st.sampled_from(TITLES[:6])),
            "passes": draw(st.booleans()),
            "priority": draw(st.integers(1, 2)),
            "dependsOn": draw(st.lists(st.sampled_from(ids), max_size=1)),
        }
        for each in ids
    ]
    stories += [
        {"description": title} for title in draw(st.lists(st.sampled_from(TITLES[:6]), max_size=2))
    ]
    return prd(*stories, indent=draw(st.sampled_from([None, 2])))


@given(prds(), prds())
def test_whatever_was_done_to_a_prd_every_dropped_story_comes_back(text, edited):
    after = PRD.parse(edited, PRD.parse(text))
    plan = restored(PRD, text, edited)
    assert [find(plan, task.key) for task in after.tasks] == list(after.tasks)


@given(prds(), prds(), prds())
def test_carrying_any_edits_over_loses_no_story_and_changes_no_mark(base, home, lane):
    plan = merged(PRD, base, home, lane)
    for task in PRD.parse(home, PRD.parse(base)).tasks:
        assert find(plan, task.key).mark == task.mark
