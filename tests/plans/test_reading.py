import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ralph_supervisor.errors import RalphError
from ralph_supervisor.plans import queries
from ralph_supervisor.plans.format import PlanFormat
from ralph_supervisor.plans.model import Mark
from tests.plans.helpers import CHECKLIST, PRD, prd, story, tagged, titles


@pytest.mark.parametrize(
    "text",
    [
        "> - [ ] A\n> - [ ] B",
        "## Now\n\n    - [ ] A\n    - [ ] B",
        "-\t[ ]\tA\n-   [ ]   B  ",
        "- [\u00a0] A\n\u3000-\u00a0[\u3000]\u3000B",
        "- [ ] A\r- [ ] B",
        "## [ ] A ##\n## Task 2: [x] B\n## Show [x] marks\n## 3 [DONE] C",
        "\ufeff# US-1 - [ ] A <!-- soon -->\n> ### a) [~]* B",
        "\x1b[32m- [ ] A\x1b[0m\n\u200b- [ ] B",
        "- - [ ] A\n1. * [?] B",
        "- [ ] A\n- [ ]\n- [ ] \n-[ ] no space\n- [a] footnote\n- [ ] B",
        "- [ ] A\n````md\n```\n- [ ] sample\n```\n````\n- [ ] B",
        "- [ ] A\n```\n    ```\n- [ ] sample\n```\n- [ ] B",
        "- [ ] A\n  ```\n  - [ ] sample in a fence left open\n- [ ] B",
        "- [ ] A\n- ```\n  - [ ] sample\n  ```\n- [ ] B",
        "> ```\n> - [ ] sample\n\n- [ ] A\n- [ ] B",
        "```code``` is not a fence\n- [ ] A\n- [ ] B",
        "- [ ] A\ntext <!-- from here\n- [ ] hidden\n-->\n- [ ] B",
        "Strip `<!--`\n- [ ] A\n- [ ] B\nand -->",
        "Strip <!-- too\n- [ ] A\n- [ ] B\nthen a --> b",
        "---\ntitle: Plan\n---\n- [ ] A\n---\n- [ ] B",
    ],
)
def test_boxes_are_found_as_people_type_them(text):
    assert titles(CHECKLIST.parse(text).tasks) == ["A", "B"]


@pytest.mark.parametrize(
    "text",
    [
        "Optional\n--------\n- [ ] A\n\nNow\n---\n- [ ] B",
        "FUTURE\n===\n## Charts\n- [ ] A\n# Now\n- [ ] B",
        "  ##\tNice  to HAVE ##\n- [ ] A\n## Optional fields\n- [ ] B",
        "## Optional <!-- one day -->\n### Future\n### Charts\n- [ ] A\n## Now\n- [ ] B",
        "> ## Optional\n> - [ ] A\n\n- [ ] B",
        "## Optional\n- [ ] Z\n  # a comment in a note\n- [ ] A\n## Now\n- [ ] B",
        "## Optional\n- [ ] A\n## Now\n#Optional\n- Optional\n---\n- [ ] B",
    ],
)
def test_an_optional_heading_reaches_as_far_as_its_section(text):
    required = {task.title: task.required for task in CHECKLIST.parse(text).tasks}
    assert (required["A"], required["B"]) == (False, True)


def test_a_box_is_under_the_one_that_it_is_clearly_indented_from():
    plan = CHECKLIST.parse(
        "1. [ ] A\n  - [ ] B\n\t- [ ] C\n   - [ ] D\n - [ ] E\n- group\n  - [ ] F\n> - [ ] G\n"
    )
    names = {task.key: task.title for task in plan.tasks}
    parents = {task.title: names.get(task.parent) for task in plan.tasks}
    assert parents == {"A": None, "B": "A", "C": "B", "D": "A", "E": None, "F": None, "G": None}


def test_detail_is_what_stands_under_the_box():
    text = "- [ ] A\r\n  why\r\n\r\n  - [x] B\r\n    how\r\n\r\nAn aside\r\n- [ ] C\r\nwrapped\r\n"
    details = [task.detail for task in CHECKLIST.parse(text).tasks]
    assert details == ["why\n\n- [x] B\n  how", "how", "wrapped"]


def test_acceptance_criteria_under_a_box_are_known_as_such():
    text = "- [ ] A\n  why\n  **Acceptance criteria:**\n  - sorted\n  - fast\n  verify: `make`\n"
    assert CHECKLIST.parse(text).tasks[0].criteria == ("sorted", "fast")


@pytest.mark.parametrize(
    ("lines", "command"),
    [
        ("  verify: `make test`", "make test"),
        ("verify: `make test`", "make test"),
        ("\n\t- **Verify:** `make test`.", "make test"),
        ("  verify: `` test `pwd` ``", "test `pwd`"),
        ("  verify: `a || b`\n  verify: `c`", "( a || b ) && ( c )"),
        ("  - [ ] child\n  \n  verify: `make test`", "make test"),
        ("  - [ ] child\n  verify: `make test`", "make test"),
        ("  - [ ] child\n    verify: `make test`", ""),
        ("  verify: the page loads", ""),
        ("  Verify: `/health` answers `ok`", ""),
        ("  ```\n  verify: `make test`\n  ```", ""),
        ("  <!--\n  verify: `make test`\n  -->", ""),
    ],
)
def test_only_a_verify_line_of_its_own_is_a_tasks_proof(lines, command):
    assert CHECKLIST.parse(f"- [ ] A\n{lines}\n").tasks[0].verify == command


def test_a_box_in_a_heading_has_its_section_for_detail_and_parts():
    text = (
        "## Now\n### 1. [ ] A\nwhy\n- [ ] B\n  verify: `b`\n\nverify: `a`\n"
        "#### Acceptance criteria\n- fast\n\n---\n### [ ] C\n## Optional\n### [ ] D\n## [ ] E\n"
    )
    a, b, c, d, e = CHECKLIST.parse(text).tasks
    assert (a.verify, a.criteria, a.heading) == ("a", ("fast",), "Now")
    assert a.detail.startswith("why") and a.detail.endswith("- fast")
    assert (b.parent, b.verify, c.parent, c.section) == (a.key, "b", None, a.section)
    assert (c.required, d.required, e.required) == (True, False, True)


def test_a_star_makes_a_box_and_its_parts_optional():
    plan = CHECKLIST.parse("- [ ]* A\n  - [ ] B\n- [ ]\\* C\n- [ ] *D*\n")
    assert [task.required for task in plan.tasks] == [False, False, False, True]


@pytest.mark.parametrize(("path", "cancelled"), [(".kiro/specs/a/tasks.md", 0), ("kiro.md", 1)])
def test_a_dash_means_under_way_only_to_kiro(path, cancelled):
    assert queries.cancelled(PlanFormat(path, ()).parse("- [-] A\n")) == cancelled


@pytest.mark.parametrize(
    "lines",
    [
        *("[ ] B", "-[ ] B", "- [] B", "- [ ]B", "- [  ] B", "• [ ] B", "a. [ ] B", "☐ B"),
        *("- **[ ] B**", "- \\[ \\] B", "## Water the beds [ ]", "| B | soon | [ ] |", "- 【 】乙"),
        *("- [ ]\n  B", "```\n- [ ] B", "<!--\n## [ ] B"),
    ],
)
def test_what_looks_like_an_open_box_keeps_a_plan_from_passing_for_finished(lines):
    with pytest.raises(RalphError, match=r"may not be finished.*line [34]: "):
        queries.refuse_unread(CHECKLIST.parse(f"- [x] A\n\n{lines}\n"), "plan.md")


@pytest.mark.parametrize(
    "lines",
    [
        *("`[ ]` is open", "Key: [ ] open, [x] done", "- [ ]", "[x] B", "- Return items[ ] or []"),
        *("```\n[ ] B\n```", "<!-- [ ] B -->", "## Optional\n[ ] B", "- [ ](page.md)"),
    ],
)
def test_other_brackets_raise_no_doubt(lines):
    assert CHECKLIST.parse(f"- [x] A\n\n{lines}\n").unread == ()


def test_a_second_list_of_open_stories_is_not_passed_over_in_silence():
    text = json.dumps({"userStories": [story(1, "A", passes=True)], "bugs": [story(2, "B")]})
    assert "bugs" in queries.unread_notice(PRD.parse(text))


def test_task_masters_fields_are_a_tasks_detail():
    fields = {"details": "Add waste", "testStrategy": "A scarf", "subtasks": [{"title": "Warp"}]}
    detail = PRD.parse(tagged(story(1, "Yarn", **fields))).tasks[0].detail
    assert detail == "Add waste\nTo test it: A scarf\n- Warp"


def test_endless_nesting_does_not_multiply_the_plan():
    text = "".join(f"{'  ' * depth}- [ ] Step {depth}\n" for depth in range(300))
    plan = CHECKLIST.parse(text)
    assert len(plan.tasks) == 300
    assert sum(len(task.detail) for task in plan.tasks) < 40 * len(text)


def test_a_story_gives_its_detail_criteria_proof_and_branch():
    fields = {"description": "As a cook", "steps": ["Weigh"], "notes": "Mind the salt"}
    first = story(1, "Scale\n it", acceptanceCriteria=["Rounds"], verify="`make`", **fields)
    plan = PRD.parse(json.dumps({"branchName": "ralph/scale", "userStories": [first]}))
    (task,) = plan.tasks
    assert (plan.branch, task.name, task.verify) == ("ralph/scale", "US-1 Scale it", "make")
    assert task.detail == "As a cook\n- Weigh\nNotes: Mind the salt"
    assert task.criteria == ("Rounds",)


@pytest.mark.parametrize(
    ("flags", "mark"),
    [
        ({"passes": "true"}, Mark.OPEN),
        ({"passes": 1}, Mark.OPEN),
        ({"passes": False, "status": "done"}, Mark.OPEN),
        ({"passes": True, "blocked": True}, Mark.DONE),
        ({"complete": False, "status": "Completed"}, Mark.DONE),
        ({"passes": False, "status": "BLOCKED"}, Mark.BLOCKED),
    ],
)
def test_a_story_is_done_only_by_its_flag(flags, mark):
    assert PRD.parse(prd({"title": "A"} | flags)).tasks[0].mark == mark


def test_ids_may_be_numbers_and_priorities_of_any_usual_form():
    plan = PRD.parse(
        prd(
            {"id": 1, "priority": None},
            {"id": 2, "priority": 2.5, "dependsOn": [0]},
            {"id": 0, "priority": "P1", "dependencies": "3"},
            {"id": 3, "priority": " Critical"},
        )
    )
    assert [(task.id, task.depends_on) for task in plan.tasks] == [
        ("3", ()),
        ("0", ("3",)),
        ("2", ("0",)),
        ("1", ()),
    ]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("\ufeff \n", "is empty"),
        ("Here it is:\n```json\n[]\n```\n", "inside a Markdown fence"),
        ('{"master": {"tasks": []}, "spike": {"tasks": []}}', "tags: master.*spike"),
        ('{"userStories": {}}', "userStories"),
        ('{"userStories": ["Add a page"]}', "story 1 is not an object"),
        (prd(story(1, "A", dependsOn=["US-9"])), "US-1 depends on US-9"),
        ("[" * 100_000, "too deep"),
    ],
    ids=lambda value: value[:30],
)
def test_a_broken_prd_is_refused_with_the_place(text, words):
    with pytest.raises(RalphError, match=words):
        PRD.parse(text)


values = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.just("\ud800\x1b[2J") | st.text(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(), inner, max_size=2),
    max_leaves=3,
)
FIELDS = "id title description steps notes priority passes status verify acceptanceCriteria"


@given(st.dictionaries(st.sampled_from(FIELDS.split()), values))
def test_a_story_with_any_values_can_be_read_stored_and_ticked(fields):
    plan = PRD.parse(json.dumps([fields]))
    (task,) = PRD.with_marks(plan, [plan.tasks[0].key], Mark.DONE).tasks
    assert task.mark == Mark.DONE
    assert b"\x1b" not in f"{task.key} {task.name} {task.detail} {task.criteria}".encode()
