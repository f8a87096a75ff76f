"""Rewording, moving and splitting a task is fine. Deleting one is noticed."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ralph_supervisor.plans.queries import find, newly_ticked
from tests.plans.helpers import CHECKLIST, PRD, TITLES, boxes, odd_versions, prd, story, titles


def as_stories(*names):
    return json.dumps([{"description": name, "complete": False} for name in names])


KINDS = pytest.mark.parametrize(("file", "write"), [(CHECKLIST, boxes), (PRD, as_stories)])


def dropped(before, after):
    return [task for task in before.tasks if not find(after, task.key)]


def replaced(file, write, old, new):
    before = file.parse(write("Read the station file", old, "Tag a release"))
    return before, file.parse(write("Read the station file", *new, "Tag a release"), before)


@KINDS
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Convert cups to millilitres", ["Convert cups to millilitres (done in cups.py, 3 tests)"]),
        ("Convert cups to millilitres", ["~~**Convert cups to millilitres**~~ ✅"]),
        ("Convert cups to millilitres", ["Convert US cups into ml"]),
        ("Convert cups to millilitres", ["Converted cups to milliliters"]),
        ("Convert cups to millilitres", ["Cup conversion"]),
        ("Turn oven Fahrenheit into Celsius", ["Convert oven temperatures to Celsius"]),
        ("Halve a recipe for two people", ["Halving recipes"]),
        ("Work out how much water rice needs", ["Calculate the water for rice"]),
        ("Convert cups to millilitres", ["Convert cups to ml"]),
        ("Add a login page", ["Build a login page"]),
        ("Do not log card numbers", ["Never log card numbers"]),
        ("Encrypt the backups", ["Encrypt the backups (no change needed)"]),
        ("Fix the pasrer crash", ["Fix the parser crash"]),
        ("库存不足时发出提醒", ["当库存不足时，向店主发出提醒"]),
        ("Add login and logout", ["Add login", "Add logout"]),
        ("Import and export menus", ["Parse uploads for import", "Stream the export as CSV"]),
        ("Halve a recipe", ["Halve a recipe: quantities", "Halve a recipe: cooking times"]),
    ],
)
def test_a_reworded_or_split_task_keeps_its_key(file, write, old, new):
    before, after = replaced(file, write, old, new)
    assert find(after, before.tasks[1].key).title == new[0]


@KINDS
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Convert cups to millilitres", []),
        ("Convert cups to millilitres", ["Convert ounces to grams"]),
        ("Add a login page", ["Add a changelog"]),
        ("Add a login page", ["Add a logout page"]),
        ("Import the weekly menus as CSV", ["Export the weekly menus as CSV"]),
        ("Implement the payment flow", ["Implement the footer", "Update the README"]),
        ("Halve a recipe for two people", ["Print the recipe index"]),
        ("Write tests for the parser", ["Write tests for the exporter"]),
        ("Encrypt the backups", ["Do not encrypt the backups"]),
        ("Don't log the card number", ["Log the card number"]),
        ("Add the login page", ["Remove the login page"]),
        ("加密备份文件", ["不要加密备份文件"]),
        ("添加用户登录功能", ["添加导出报表功能"]),
    ],
)
def test_a_task_swapped_for_another_is_dropped(file, write, old, new):
    assert titles(dropped(*replaced(file, write, old, new))) == [old]


def test_one_of_a_series_is_not_taken_for_another():
    dishes = [f"Price dish {number:02} on the menu" for number in range(1, 6)]
    before = CHECKLIST.parse(boxes(*dishes[:4]))
    after = CHECKLIST.parse(boxes(*dishes[:3], dishes[4]), before)
    assert titles(dropped(before, after)) == [dishes[3]]


def test_the_ticked_part_of_a_split_task_carries_it():
    before = CHECKLIST.parse(boxes("Add login and logout"))
    after = CHECKLIST.parse("- [ ] Add login\n- [x] Add logout\n", before)
    assert newly_ticked(before, after) == [before.tasks[0]]


def test_a_task_split_into_sub_boxes_stays_the_parent():
    before = CHECKLIST.parse(boxes("Add login and logout"))
    text = "- [ ] Add login and logout (split)\n  - [x] Add login\n  - [ ] Add logout\n"
    assert CHECKLIST.parse(text, before).tasks[0].key == before.tasks[0].key


def test_a_task_may_become_the_heading_of_its_parts():
    before = CHECKLIST.parse(boxes("Build the API"))
    after = CHECKLIST.parse("### Build the API\n" + boxes("List users", "Log in"), before)
    assert dropped(before, after) == []


@pytest.mark.parametrize("parts", [("2a", "2b"), ("2.1", "2.2")])
def test_a_story_may_be_split_under_ids_made_from_its_own(parts):
    before = PRD.parse(prd(story(2, "Build the API")))
    after = PRD.parse(prd(*map(story, parts, ("List users", "Log in"))), before)
    assert dropped(before, after) == []


def test_a_task_is_known_by_its_own_detail_under_any_title():
    detail = "  - [{}] Read the station header\n  - [ ] Skip missing heights\n"
    before = CHECKLIST.parse(boxes("Tides") + detail.format(" "))
    after = CHECKLIST.parse(boxes("Sea levels") + detail.format("x"), before)
    assert dropped(before, after) == []


def test_the_same_detail_does_not_make_a_task_its_opposite():
    detail = "  Applies to nightly archives in cold storage\n"
    before = CHECKLIST.parse(boxes("Encrypt the backups") + detail)
    assert dropped(before, CHECKLIST.parse(boxes("Do not encrypt the backups") + detail, before))


def test_criteria_that_every_story_has_do_not_make_two_the_same():
    usual = {"acceptanceCriteria": ["Typecheck passes", "Verify in browser using dev-browser"]}
    before = PRD.parse(prd(story(1, "Log in", **usual), story(2, "Take payments", **usual)))
    after = PRD.parse(prd(story(1, "Log in", **usual), story(3, "Footer", **usual)), before)
    assert titles(dropped(before, after)) == ["Take payments"]


def test_a_story_is_known_by_its_id_or_after_renumbering_by_its_title():
    before = PRD.parse(prd(story(1, "Log in"), story(2, "Pay")))
    renumbered = prd(story(1, "Authenticate"), story(2, "Basket"), story(3, "Pay"))
    assert [task.key for task in PRD.parse(renumbered, before).tasks] == ["US-1", "US-2-2", "US-2"]


@pytest.mark.parametrize(
    ("text", "ticked", "gone"),
    [
        ("## A\n- [ ] Test\n- [ ] Pack\n- [x] Test\n## B\n- [ ] Test\n", [2], []),
        ("## A\n- [ ] Pack\n- [ ] Test\n## B\n- [ ] Test\n## Completed\n- [x] Test\n", [0], []),
        ("## A\n- [ ] Pack\n- [ ] Test\n## B\n- [ ] Test\n", [], [0]),
        ("## A\n- [ ] Test\n- [ ] Pack\n- [ ] Test\n## B\n", [], [3]),
        ("## A\n- [x] Test\n- [ ] Pack\n- [ ] Test\n## B\n- [ ] Test\n## C\n- [x] Test", [0], []),
    ],
)
def test_tasks_with_one_title_are_told_apart(text, ticked, gone):
    before = CHECKLIST.parse("## A\n- [ ] Test\n- [ ] Pack\n- [ ] Test\n## B\n- [ ] Test\n")
    after = CHECKLIST.parse(text, before)
    assert newly_ticked(before, after) == [before.tasks[index] for index in ticked]
    assert dropped(before, after) == [before.tasks[index] for index in gone]


@pytest.mark.parametrize("title", ["Price dish {} on the menu", "Run the whole test suite"])
def test_thousands_of_tasks_survive_all_being_reworded(title):
    names = [title.format(number) for number in range(5000)]
    before = CHECKLIST.parse(boxes(*names))
    after = CHECKLIST.parse(boxes("Tag a release", *(f"{name} again" for name in names)), before)
    assert [task.key for task in after.tasks[1:]] == [task.key for task in before.tasks]


FATES = {
    "kept": lambda title: [title],
    "deleted": lambda title: [],
    "noted": lambda title: [f"{title} (see the notes)"],
    "restyled": lambda title: [f"**Step:** {title.upper()}."],
    "split": lambda title: [f"{title}: core", f"{title}: edge cases"],
}


@KINDS
@given(data=st.data())
def test_in_any_mix_of_edits_exactly_the_deleted_tasks_are_dropped(file, write, data):
    pool = data.draw(st.permutations(TITLES))
    old, new = pool[:8], pool[8 : data.draw(st.integers(8, len(pool)))]
    fates = {title: data.draw(st.sampled_from(list(FATES))) for title in old}
    edited = [each for title in old for each in FATES[fates[title]](title)] + new
    before = file.parse(write(*old))
    after = file.parse(write(*data.draw(st.permutations(edited))), before)
    assert titles(dropped(before, after)) == [title for title in old if fates[title] == "deleted"]
    for task in before.tasks:
        if now := find(after, task.key):
            assert now.title in FATES[fates[task.title]](task.title)


@given(odd_versions(2))
def test_keys_stay_unique_and_parents_real(versions):
    after = CHECKLIST.parse(versions[1], CHECKLIST.parse(versions[0]))
    keys = {task.key for task in after.tasks}
    assert len(keys) == len(after.tasks)
    assert {task.parent for task in after.tasks} <= {None, *keys}
    assert CHECKLIST.parse(after.text, after) == after
