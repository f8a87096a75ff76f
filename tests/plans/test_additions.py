"""Carrying an agent's new tasks and notes from its copy of a plan over to the user's."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ralph_supervisor.plans.model import Edits, Mark
from ralph_supervisor.plans.queries import find
from ralph_supervisor.text import BOM
from tests.plans.helpers import (
    CHECKLIST,
    PRD,
    TITLES,
    keys,
    odd_versions,
    prd,
    story,
    tagged,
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
CUPS, YEAST = "- [ ] Convert cups\n  verify: `make cups`\n", "- [ ] Swap yeast\n"


def carried(file, base, users, agents):
    """The user's plan, the edits from the agent's copy, and that plan with those edits."""
    base = file.parse(base)
    plan, edits = file.parse(users, base), Edits(file.additions(base, file.parse(agents, base)))
    return plan, edits, file.with_edits(plan, edits)


def merged(file, base, users, agents):
    return carried(file, base, users, agents)[2]


def holds_in_order(whole, parts):
    rest = iter(whole)
    return all(part in rest for part in parts)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "edited",
    [
        PLAN.replace(CUPS, f"- [ ] Tag it\n{CUPS}"),
        PLAN.replace(CUPS, f"{CUPS}- [ ] Tag it\n  with the date\n  - [ ] Sign it\n"),
        PLAN.replace("  - [x] Keep", "  - [ ] Halve the time\n  - [x] Keep"),
        PLAN.replace(YEAST, f"{YEAST}  Dried is a third.\n"),
        PLAN.replace(YEAST, f"{YEAST}\n## Found\n- [ ] Tag it\n"),
        PLAN.replace("# Pantry\n", "# Pantry\n\nCups are US cups.\n"),
        PLAN + "- [ ] Light theme\n",
    ],
)
def test_a_plan_that_the_user_left_alone_comes_out_as_the_agent_wrote_it(edited, newline):
    base, edited = (BOM + text.strip().replace("\n", newline) for text in (PLAN, edited))
    assert merged(CHECKLIST, base, base, edited).text == edited


HEADED = (
    "## Now\n\n### [ ] Sow\nIn rows.\n- [ ] Beans\n\nNot in frost.\n\n### [ ] Water\n\n## Notes\n"
)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("### [ ] Water", "### 2. [ ] Weed\nBy hand.\n- [ ] Paths\n\n### [ ] Water"),
        ("### [ ] Water\n", "### [ ] Water\n\n### [ ]* Weed\n"),
        ("### [ ] Water\n", "### [ ] Water\nIn rows.\n"),
        ("- [ ] Beans\n", "- [ ] Beans\n- [ ] Peas\n"),
        ("frost.\n", "frost.\n\n#### [ ] Thin out\n"),
    ],
)
def test_boxes_in_headings_gain_tasks_and_notes_as_the_agent_wrote_them(old, new):
    edited = HEADED.replace(old, new)
    assert merged(CHECKLIST, HEADED, HEADED, edited).text == edited


def test_a_copy_cannot_delete_move_tick_or_reword_a_task():
    edited = PLAN.replace(CUPS, "").replace(YEAST, "") + CUPS.replace("make cups", "true")
    edited = edited.replace("[ ] Halve a recipe", "[x] Halve a recipe or not")
    assert merged(CHECKLIST, PLAN, PLAN, edited).text == PLAN


def test_a_new_task_comes_unticked_and_without_its_command():
    edited = PLAN.replace(YEAST, f"{YEAST}- [x] Tag it\n  verify: `true`\n")
    assert merged(CHECKLIST, PLAN, PLAN, edited).text == PLAN.replace(
        YEAST, f"{YEAST}- [ ] Tag it\n"
    )


def test_a_new_task_does_not_come_between_another_and_its_notes():
    plan = merged(CHECKLIST, "- [ ] A\n", "- [ ] A\n  note\n", "- [ ] A\n- [ ] B\n")
    assert plan.text == "- [ ] A\n  note\n- [ ] B\n"


def test_a_task_that_both_have_added_stands_once():
    assert merged(CHECKLIST, PLAN, *[f"- [ ] Tag it\n{PLAN}"] * 2).text == f"- [ ] Tag it\n{PLAN}"


def test_a_note_that_would_change_the_criteria_costs_no_other_addition():
    base = "- [ ] Axes\n  Acceptance:\n  - has ticks\n- [ ] Bars\n"
    edited = base.replace("ticks\n", "ticks\n  - or not\n") + "  Use green.\n- [ ] Cups\n"
    assert merged(CHECKLIST, base, base, edited).text == f"{base}  Use green.\n- [ ] Cups\n"


def test_the_same_note_may_stand_under_two_tasks():
    base = "- [ ] Axes\n  Needs a font.\n- [ ] Bars\n"
    assert (
        merged(CHECKLIST, base, base, f"{base}  Needs a font.\n").text == f"{base}  Needs a font.\n"
    )


def test_a_required_task_does_not_become_optional_when_its_place_has_gone():
    edited = PLAN.replace(YEAST, f"{YEAST}- [ ] Tag it\n")
    plan = merged(CHECKLIST, PLAN, PLAN.replace(YEAST, ""), edited)
    assert find(plan, keys(plan)["Tag it"]).required


def test_the_steps_of_a_task_that_the_user_has_removed_go_with_it():
    edited, users = PLAN.replace(YEAST, f"{YEAST}  - [ ] Weigh it\n"), PLAN.replace(YEAST, "")
    assert merged(CHECKLIST, PLAN, users, edited).text == users


@pytest.mark.parametrize(
    ("file", "versions"),
    [
        (CHECKLIST, [YEAST, f"- [ ] Tag\n{YEAST}", f"- [ ] Tag\n  Signed.\n  - [ ] Push\n{YEAST}"]),
        (CHECKLIST, [YEAST, f"{YEAST}  One.\n", f"{YEAST}  One.\n  Two.\n"]),
        (PRD, [prd(), prd(story(1, "Pay", notes="")), prd(story(1, "Pay", notes="Cards."))]),
    ],
)
def test_the_edits_of_undelivered_tasks_build_on_each_other(file, versions):
    first = plan = file.parse(versions[0])
    edits = Edits()
    for text in versions[1:]:
        edits += Edits(file.additions(plan, file.parse(text, plan)))
        plan = file.with_edits(first, edits)
        assert plan.text == text


def test_stories_that_two_agents_add_under_one_id_are_both_kept():
    old = story(1, "Log in")
    one, other = (carried(PRD, *[prd(old)] * 2, prd(old, story(2, t))) for t in ("Pay", "Ship"))
    plan = PRD.with_edits(one[0], one[1] + other[1])
    assert sorted(task.name for task in plan.tasks) == ["US-1 Log in", "US-2 Pay", "US-2-2 Ship"]


def test_a_tick_needs_the_title_for_which_the_work_was_done():
    base = CHECKLIST.parse(PLAN)
    edits = Edits(ticks=tuple((task.key, task.title) for task in base.tasks[:2]))
    users = PLAN.replace("Convert cups", "Convert cups and spoons")
    ticked = CHECKLIST.with_edits(CHECKLIST.parse(users, base), edits)
    assert ticked.text == users.replace("[ ] Halve", "[x] Halve")


def test_of_a_tick_and_an_untick_the_later_stands():
    plan = CHECKLIST.parse(YEAST)
    key = plan.tasks[0].key
    tick, untick = Edits(ticks=((key, "Swap yeast"),)), Edits(unticks=(key,))
    assert CHECKLIST.with_edits(plan, tick + untick).tasks[0].mark == Mark.OPEN
    assert CHECKLIST.with_edits(plan, tick + untick + tick).tasks[0].mark == Mark.DONE


def test_a_new_story_gets_another_id_if_the_user_has_taken_its_own():
    base = prd(story(1, "Log in"), story(2, "Pay"), indent=2)
    users = prd(story(1, "Log in", passes=True), story(2, "Pay"), story(3, "Log out"), indent=2)
    extra = story(3, "Refund", verify="true"), story(4, "Receipt", dependsOn=["US-3"])
    edited = prd(story(1, "Log in"), story(2, "Pay", passes=True, notes="卡"), *extra, indent=2)
    plan = merged(PRD, base, users, edited)
    assert json.loads(plan.text)["userStories"] == [
        story(1, "Log in", passes=True),
        story(2, "Pay", notes="卡"),
        story("3-2", "Refund"),
        story(4, "Receipt", dependsOn=["US-3-2"]),
        story(3, "Log out"),
    ]
    assert keys(plan)["Log out"] == "US-3"


@pytest.mark.parametrize("agents", ["Cards only.", "Use Stripe. Cards only."])
def test_the_agents_notes_on_a_story_do_not_replace_the_users(agents):
    base, users, edited = (
        prd(story(1, "Pay", notes=notes)) for notes in ("Use Stripe.", "Use Adyen.", agents)
    )
    assert merged(PRD, base, users, edited).tasks[0].detail == "Notes: Use Adyen.\nCards only."


def test_a_story_whose_dependency_has_gone_costs_no_other_addition():
    old, new = story(1, "Log in"), (story(3, "Refund", dependsOn=["US-2"]), story(4, "Ship"))
    plan = merged(PRD, prd(old, story(2, "Pay")), prd(old), prd(old, story(2, "Pay"), *new))
    assert titles(plan.tasks) == ["Log in", "Ship"]


@st.composite
def odd_prds(draw):
    """Three versions of one plan, with stories deleted, added, changed and renumbered."""
    indent, newline = draw(st.sampled_from([None, 2, "\t"])), draw(st.sampled_from(["\n", "\r\n"]))
    start, title = draw(st.sampled_from(["", BOM])), st.sampled_from(TITLES[:6])
    versions, write = [], draw(st.sampled_from([prd, tagged]))
    for _ in range(3):
        ids = draw(st.lists(st.sampled_from([1, 2, "US-1", "US-2", "US-2-2"]), unique=True))
        fields = {
            "passes": st.booleans(),
            "priority": st.integers(1, 2),
            "verify": st.sampled_from(["true", ["make"]]),
            "notes": st.sampled_from(["", "a", "a b", ["c"], None]),
            "acceptanceCriteria": st.lists(title, max_size=1),
        } | ({"dependsOn": st.lists(st.sampled_from(ids), max_size=1)} if ids else {})
        stories = [
            draw(st.fixed_dictionaries({"id": st.just(each), "title": title}, optional=fields))
            for each in ids
        ]
        stories += [{"description": each} for each in draw(st.lists(title, max_size=2))]
        versions.append(start + write(*stories, indent=indent).replace("\n", newline))
    return versions


@settings(max_examples=300)
@pytest.mark.parametrize(("file", "versions"), [(CHECKLIST, odd_versions(3)), (PRD, odd_prds())])
@given(data=st.data())
def test_whatever_both_did_the_users_plan_only_gains(file, versions, data):
    base, users, agents = data.draw(versions)
    users = data.draw(st.sampled_from([users, base]))
    before, edits, after = carried(file, base, users, agents)

    def asks(task):
        return task.title, task.mark, task.required, task.criteria, task.verify, task.parent

    old = {task.key: task for task in before.tasks}
    assert len({task.key for task in after.tasks}) == len(after.tasks)
    assert [asks(find(after, key)) for key in old] == list(map(asks, old.values()))
    assert all(
        holds_in_order(find(after, key).detail.split(), old[key].detail.split()) for key in old
    )
    assert not any(t.verify or t.mark == Mark.DONE for t in after.tasks if t.key not in old)
    assert file.with_edits(after, edits) == after
    assert file.with_edits(file.parse(after.text, after), edits) == after
    assert after.text.startswith(BOM) == users.startswith(BOM)
    assert "\r\n" not in users or "\n" not in after.text.replace("\r\n", "")
    assert holds_in_order(
        after.text.replace('""', "null"), users.replace("null", "").replace('""', "")
    )
    if file is CHECKLIST:
        assert holds_in_order(*(text.lstrip(BOM).splitlines() for text in (after.text, users)))


def as_checklist(tasks):
    lines = (
        f"- [{' x'[done]}] {title}\n" + f"  {note}\n" * bool(note) for title, done, note in tasks
    )
    return f"# Plan\n\n{''.join(lines)}\n## Optional\n"


def as_headings(tasks):
    lines = (
        f"## 1. [{' x'[done]}] {title}\n" + f"{note}\n" * bool(note) for title, done, note in tasks
    )
    return "# Plan\n\n" + "\n".join(lines) + "\n## Optional\n"


def as_stories(tasks):
    return prd(*({"title": title, "passes": done, "notes": note} for title, done, note in tasks))


@pytest.mark.parametrize(
    ("file", "write"), [(CHECKLIST, as_checklist), (CHECKLIST, as_headings), (PRD, as_stories)]
)
@given(data=st.data())
def test_additions_find_their_place_in_a_plan_that_the_user_has_edited_since(file, write, data):
    def some(items):
        return [each for each in items if data.draw(st.booleans())]

    pool = data.draw(st.permutations(TITLES))
    old, new, noted = pool[:5], pool[5:8], some(pool[:5])
    agents = [(title, False, f"Note {n}." * (title in noted)) for n, title in enumerate(old)]
    for title in new:
        agents.insert(data.draw(st.integers(0, len(agents))), (title, data.draw(st.booleans()), ""))
    kept = data.draw(st.permutations(some(old) + some(pool[8:])))
    users = [(title + "".join(some([" (soon)"])), data.draw(st.booleans()), "") for title in kept]

    plan = merged(file, write((title, False, "") for title in old), write(users), write(agents))
    assert sorted(titles(plan.tasks)) == sorted([*new, *(title for title, _, _ in users)])
    assert holds_in_order(titles(plan.tasks), [title for title, _, _ in users])
    notes = {title: note for title, _, note in agents}
    for task in plan.tasks:
        assert task.required and (task.title not in new or task.mark == Mark.OPEN)
        assert task.detail.removeprefix("Notes: ") == notes.get(
            task.title.removesuffix(" (soon)"), ""
        )
