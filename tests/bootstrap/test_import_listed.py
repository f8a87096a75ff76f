"""Documents that list their tasks. No agent is logged in here, so a call would fail the test."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ralph_supervisor.bootstrap.changes import Changes
from ralph_supervisor.bootstrap.importing.adding import Batch, add_tasks
from ralph_supervisor.bootstrap.importing.listed import listed_tasks
from ralph_supervisor.plans.model import Mark, Task
from tests.bootstrap.helpers import (
    PLAN,
    backup,
    contents,
    git,
    imported,
    marks,
    refused,
    run,
    tasks,
    write,
)

STORIES = """\
# PRD: Pantry

- [x] US-003: Halve

## User Stories

### US-001: Cups
**Description:** As a cook, I want millilitres.

**Acceptance Criteria:**
- [ ] 50 cups are 12000 ml,
  exactly
- [x] Typecheck passes

verify: `pytest -q`

### US-002: 烤箱
**验收标准：**
- [x] 华氏转摄氏

### US-003: Halve

### US-004: Show ✓ beside done items
- status: done

## Functional Requirements
1. FR-1: Be exact
- US-001: must come first

## Open Questions
- [ ] Metric cups?

## Release
- [ ] US-001: announce it
"""
SUPERPOWERS = """\
# Pantry Implementation Plan

> Steps use checkbox (`- [ ]`) syntax for tracking.

### Task 1: Cups

**Files:**
- Create: `pantry/cups.py`

- [x] **Step 1: Write the failing test**

```python
# Task 9: a comment
SAMPLE = '''
- [ ] not a step
'''
```

- [ ] **Step 2: Document it, with a fence in a fence**

```markdown
```bash
pantry cups 2
```
```

---

### Task 2: Oven

- [x] **Step 1: Write it**

## Chunk 2

### Task 1: Halve

**Step 1: Write it**
"""
OPENSPEC = """\
## 1. Storage
- [x] 1.1 Add the table
- [ ] 1.2 Add the index
  - Task 7: see the design
  - [x] 1.2.1 Choose columns
  - [ ] 1.2.2 Migrate
    verify: `make migrate`

## 2. Rest
- [!] 2.1 Ask legal
- [-] 2.2 Dropped
- [ ] 2.3 Write tests
- [ ] 2.3 Write tests

## Future
### Ideas
- [ ] 3.1 Shard
"""
either_format = pytest.mark.parametrize("flags", [(), ("--format", "prd")])


@either_format
@pytest.mark.parametrize("saved", [STORIES, "\ufeff" + STORIES.replace("\n", "\r\n")])
def test_each_story_is_one_task_with_its_criteria(tmp_path, flags, saved):
    cups, *others = tasks(imported(tmp_path, "需求 1.MD", saved, *flags))
    assert (cups.name, cups.mark, cups.verify) == ("US-001 Cups", "open", "pytest -q")
    assert cups.criteria == ("50 cups are 12000 ml, exactly", "(done) Typecheck passes")
    assert "As a cook" in cups.detail and ".ralph/specs/需求 1.MD" in cups.detail
    assert [task.mark for task in others] == ["done", "done", "open", "open"]
    assert others[0].criteria == ("(done) 华氏转摄氏",)
    assert others[-1].title == "US-001: announce it"
    assert (tmp_path / "made/.ralph/specs/需求 1.MD").read_bytes() == saved.encode()
    assert git(tmp_path / "made", "status", "--porcelain") == ""


@either_format
def test_the_steps_of_a_superpowers_task_are_its_detail(tmp_path, flags):
    found = tasks(imported(tmp_path, "plan.md", SUPERPOWERS, *flags))
    assert [(task.title, task.mark) for task in found] == [
        *(("Task 1: Cups", "open"), ("Task 2: Oven", "done"), ("Task 1: Halve", "open"))
    ]
    assert "# Task 9: a comment\nSAMPLE = '''\n- [ ] not a step\n" in found[0].detail
    assert "(done) **Step 1" in found[0].detail


def test_a_checklist_reads_the_same_after_import(tmp_path):
    def reading(path):
        return [(t.title, t.mark, t.required, t.verify, bool(t.parent)) for t in tasks(path)]

    assert reading(imported(tmp_path, "tasks.md", OPENSPEC)) == reading(tmp_path / "tasks.md")


def test_sub_boxes_become_the_steps_of_a_story(tmp_path):
    found = tasks(imported(tmp_path, "tasks.md", OPENSPEC, "--format", "prd"))
    assert [task.mark for task in found] == ["done", "open", "blocked", "open", "open", "open"]
    assert "- (done) 1.2.1 Choose columns\n- 1.2.2 Migrate" in found[1].detail
    assert found[1].verify == "make migrate"


@pytest.mark.parametrize(
    "text",
    [
        "US-001: Cups\nAcceptance criteria:\n• exact\nUS-002: Oven (done)\n",
        "US-001 Cups .... 2\nUS-002 Oven .... 3\n\nUS-001 Cups\n☐ exact\nUS-002 Oven\n☑ hot\n",
        "- **US-001**: Cups\n  exact\n- ✅ **US-002**: Oven\n\nThat is all.",
        "| ID | Story | Notes |\n|--|--|--|\n| US-001 | Cups | exact |\n| US-002 | Oven | Done |",
        "## 任务 1：Cups\nexact\n## 任务 2：Oven\n状态：已完成\n",
        "Phase A\nTask 1: Cups\nexact\nPhase B\nTask 1: Oven\nStatus: Done\n",
        "US-001: Cups\nexact\nUS-001: Oven ✅\n\n- US-001: must come first\n",
        "## Story 2: Cups\nexact\n### Task 1: Step\n### Story 2.1: Oven (done)\n",
        "☐ Cups\n  exact\n☒ Oven\n",
        "[ ] Cups\n  exact\n[x] Oven\n",
        "- [] Cups\n  exact\n- [x]Oven\n",
        "- [ ]* Cups\n  exact\n- [x]* Oven\n",
        "- ID: US-001\n- Title: Cups\n- exact\n\n- **ID:** US-002\n- **Title:** Oven ✅\n",
        "## US-001: Cups\n- [x] quick\n- [~] exact\n## US-002: Oven\n- [x] hot\n- [-] cold\n",
        "## US-001: Cups\n- [x] quick\n- [!] exact\n## US-002: Oven\n- [X] hot\n",
        "## Task 1: Cups\n- [ ] **Step 1: exact**\n## Last task: Oven\n- [x] **Step 1: heat**\n",
        "## Cups\nexact\n### Acceptance Criteria\n- [ ] a\n## Oven\nAcceptance:\n- [x] b\n",
        "## Story 1: A\n- [ ] T001 [US1] Cups\n  exact\n- [x] T002 Oven\n## Order\n- US1: first\n",
    ],
)
def test_tasks_are_found_however_they_are_laid_out(tmp_path, text):
    cups, oven = tasks(imported(tmp_path, "notes.txt", text))
    assert cups.title.endswith("Cups") and "exact" in cups.detail and "Oven" in oven.title
    assert (cups.mark, oven.mark) == ("open", "done")


def test_boxes_that_are_left_out_are_named(tmp_path):
    said = run("import_document", "a.md", at=write(tmp_path, {"a.md": STORIES})).output
    assert "Left out the boxes under Open Questions: Metric cups?" in said


def test_prose_with_only_its_acceptance_criteria_in_boxes_lists_no_tasks():
    text = "# Login\n## Needs\nSessions and resets.\n## Acceptance Criteria\n- [ ] Fast\n"
    assert listed_tasks(text, (), print, numbered=False) == []


@pytest.mark.parametrize(
    "text",
    [
        "## Set up\n- [ ] Step 1: Cups\n- [ ] Step 2: Oven\n",
        "## Phase 1\n- [ ] Cups\n\nAcceptance criteria:\n- [ ] Oven\n",
        "# Pantry\n## Acceptance Criteria\n- [ ] Cups\n## Tasks\n- [ ] Oven\n",
    ],
)
def test_a_heading_over_tasks_is_no_task(tmp_path, text):
    assert [task.title[-4:] for task in tasks(imported(tmp_path, "a.md", text))] == ["Cups", "Oven"]


def test_no_task_of_a_long_list_is_dropped(tmp_path):
    text = "".join(f"### US-{n}: Dish {n}\n- [ ] priced\n" for n in range(2000))
    assert len(tasks(imported(tmp_path, "menu.md", text))) == 2000


def test_stories_in_json_keep_their_order_of_work_marks_and_branch(tmp_path):
    stories = [
        {"id": "A", "title": "Last", "priority": 1, "dependsOn": ["C"], "testStrategy": "by eye"},
        {"id": "B", "title": "Done", "priority": 2, "passes": True},
        {
            "id": "C",
            "title": "First",
            "priority": 3,
            "acceptance_criteria": ["x"],
            "verify": "true",
        },
    ]
    text = json.dumps({"branchName": "ralph/own", "userStories": stories})
    plan = imported(tmp_path, "old.json", text, "--format", "prd")
    assert marks(plan) == [("B Done", "done"), ("C First", "open"), ("A Last", "open")]
    _, first, last = tasks(plan)
    assert (first.criteria, first.verify, last.depends_on) == (("x",), "true", (first.key,))
    assert "testStrategy: by eye" in last.detail
    assert json.loads(plan.read_text())["branchName"] == "ralph/own"


def test_in_a_checklist_what_waits_for_a_blocked_story_is_blocked(tmp_path):
    text = '[{"id": "A", "blocked": true}, {"id": "B", "dependsOn": "A"}, {"id": "C"}]'
    found = marks(imported(tmp_path, "a.json", text))
    assert found == [("A", "blocked"), ("B", "blocked"), ("C", "open")]


def test_tasks_in_yaml_are_found_at_any_depth(tmp_path):
    text = """\
phases:
  - name: One
    tasks:
      - {id: 1.1, name: Größe, done: true}
      - {id: 1.10, task: Oven, due: 2027-01-02, subtasks: [heat]}
      - Plain words
  - features:
      - {name: Search, user_stories: [Find by name]}
      - {name: Export, status: completed}
      - {name: Fax, status: cancelled}
"""
    assert marks(imported(tmp_path, "plan.yml", text)) == [
        *(("1.1 Größe", "done"), ("1.10 Oven", "open"), ("Plain words", "open")),
        *(("Find by name", "open"), ("Export", "done"), ("Fax", "cancelled")),
    ]


def bomb(step):
    levels = (f"a{n + 1}: &a{n + 1} {step(', '.join([f'*a{n}'] * 9))}" for n in range(30))
    return "a0: &a0 {x: y}\n" + "\n".join(levels)


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.md", b"caf\xe9", "UTF-8"),
        ("a.md", " \n", "no text"),
        pytest.param("a.md", "x" * 10_000_001, "10 MB", id="huge"),
        pytest.param("a.md", "prose " * 90_000, "500 KB", id="long prose"),
        ("a.json", '{\n"tasks": [,', "line 2"),
        pytest.param("a.json", "[" * 100_000, "deeply", id="deep"),
        ("a.json", '[{"id": 1, "dependsOn": [2]}, {"id": 2, "dependsOn": [1]}]', "each other"),
        ("a.yaml", "a: 1\nb: [", "not valid YAML"),
        ("a.yaml", "tasks: !!python/object/apply:os.getcwd []", "not valid YAML"),
        ("a.yaml", "tasks: &loop [*loop]", "circle"),
        pytest.param("a.yaml", bomb("[{}]".format), "10 MB", id="aliases"),
        pytest.param("a.yaml", bomb("{{<<: [{}]}}".format), "10 MB", id="merges"),
        ("a.doc", "x", "Save it as docx"),
    ],
)
def test_a_document_that_cannot_be_used_is_refused(tmp_path, name, content, words):
    assert words in refused(tmp_path, name, content)


def test_inside_a_project_tasks_are_added_once_and_the_old_plan_stays_as_it_is(repo):
    old = "\ufeff- [x] 2.3 Write tests\r\n\r\n# Optional\r\n- [ ] Some day"
    write(repo, {PLAN: old, "docs/tasks.md": OPENSPEC, ".ralph/specs/tasks.md": "another"})
    said = run("import_document", "tasks.md", at=repo / "docs").output
    text = (repo / PLAN).read_bytes().decode()
    assert text.startswith(old) and text.count("\n") == text.count("\r\n")
    assert sum(task.required for task in tasks(repo / PLAN)) == 9
    assert (backup(repo) / PLAN).read_bytes().decode() == old and str(backup(repo)) in said
    assert "verify: make migrate" in said
    assert (repo / ".ralph/specs/tasks.md").read_text() == "another"
    before = contents(repo)
    assert "Added 0 tasks" in run("import_document", "docs/tasks.md", at=repo).output
    assert contents(repo) == before


@pytest.mark.parametrize("priority", ["", '"priority": 7, ', '"priority": "low", '])
def test_stories_go_after_those_of_an_existing_prd(repo, priority):
    old = f'{{"stories":\t[ {{"id": "US-001", {priority}"title": "旧", "passes": false}}'
    write(repo, {"scripts/ralph/prd.json": old + " ]}", "prd.md": STORIES})
    run("import_document", "prd.md", at=repo)
    plan = repo / "scripts/ralph/prd.json"
    assert plan.read_text().startswith(old)
    assert [task.name for task in tasks(plan)][:3] == ["US-001 旧", "US-005 Cups", "US-002 烤箱"]
    assert not (repo / PLAN).exists()


def test_a_plan_that_would_hide_the_new_tasks_is_left_alone(repo):
    before = contents(write(repo, {PLAN: "- [ ] A\n\n<!-- unclosed\n", "a.md": "- [ ] B"}))
    assert "would not read back" in run("import_document", "a.md", at=repo, code=1).stderr
    assert contents(repo) == before


def test_outside_a_project_it_is_named_after_the_document(tmp_path):
    run("import_document", "pantry.md", at=write(tmp_path, {"pantry.md": "- [ ] A"}))
    assert marks(tmp_path / "pantry" / PLAN) == [("A", "open")]
    before = contents(tmp_path)
    assert "exists already" in run("import_document", "pantry.md", at=tmp_path, code=1).stderr
    assert contents(tmp_path) == before


def test_help_and_refusals_have_the_exit_codes_that_scripts_expect(tmp_path):
    assert "Usage" in run("import_document", at=tmp_path).stdout
    assert "gone.md" in run("import_document", "gone.md", at=tmp_path, code=1).stderr
    assert "--nope" in run("import_document", "--nope", at=tmp_path, code=1).stderr
    said = run("import_document", "--github-issue=3", at=tmp_path, code=1).stderr
    assert "--github-issue is not supported" in said


PIECES = [
    *("- [ ] ", "1. [x] ", "[ ] ", "## Optional", "verify: `rm x`", "**Verify:** `rm x`", "```"),
    *("~~~", "`", "<!--", "-->", "===", "---", "> ", "- ", "  ", "\t", "word", "\x1b[2J", "\ud800"),
    *("\n", "\n", "\n", "\r", "\u2028", "\x0b", "\ufeff", "\u3000", "Acceptance criteria:"),
]
hostile = st.lists(st.sampled_from(PIECES), max_size=8).map("".join)


@settings(max_examples=300)
@given(
    texts=st.lists(st.tuples(hostile, hostile, hostile), min_size=1, max_size=3),
    name=st.sampled_from(["plan.md", "prd.json"]),
)
def test_no_text_can_add_hide_or_verify_a_task(tmp_path_factory, texts, name):
    root = write(tmp_path_factory.mktemp("plan"), {"plan.md": "", "prd.json": "[]"})
    given_tasks = [
        Task(str(number), title, Mark.OPEN, detail=detail, criteria=(criterion,))
        for number, (title, detail, criterion) in enumerate(texts)
    ]
    with Changes(root) as changes:
        add_tasks(changes, root / name, ["Optional"], Batch(texts[0][0], given_tasks))
    found = [(task.mark, task.required, task.verify) for task in tasks(root / name)]
    assert found == [("open", True, "")] * len(texts)
    assert len({task.section for task in tasks(root / name)}) == 1
