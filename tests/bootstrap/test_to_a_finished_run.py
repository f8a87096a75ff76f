"""From each command, and each other tool's project, to a finished run of the real Claude Code."""

import json
import shlex

import pytest

from tests.bootstrap.helpers import PLACEHOLDER, PLAN, contents, git, marks, write
from tests.lab.model_server import error, text, tool
from tests.lab.night import bash
from tests.lab.pantry import CHECK, COMMIT, CUPS, DOZENS, HALVE, OVEN

BOXES = f"- [ ] {CUPS.title}\n- [ ] {OVEN.title}\n"
PACKAGE = {
    "pantry/__init__.py": "",
    "tests/__init__.py": "",
    "Makefile": f"test:\n\t{CHECK}\n",
    ".gitignore": "__pycache__/\n",
    **DOZENS.files(),
}
GENERATED_RALPHRC = """\
# Ralph project configuration
PROJECT_NAME="pantry"
PROJECT_TYPE="python"
CLAUDE_CODE_CMD="claude"
MAX_CALLS_PER_HOUR=100
CLAUDE_TIMEOUT_MINUTES=15
CLAUDE_OUTPUT_FORMAT="json"
ALLOWED_TOOLS="Write,Read,Edit,Bash(git add *),Bash(git commit *),Bash(npm *),Bash(pytest)"
SESSION_CONTINUITY=true
SESSION_EXPIRY_HOURS=24
TASK_SOURCES="local"
GITHUB_TASK_LABEL="ralph-task"
BEADS_FILTER="status:open"
CB_NO_PROGRESS_THRESHOLD=3
CB_SAME_ERROR_THRESHOLD=5
CB_OUTPUT_DECLINE_THRESHOLD=70
"""


def prd(branch, *tasks):
    stories = [
        {"id": f"US-00{n}", "title": task.title, "acceptanceCriteria": [f"50 → {task.answer}"]}
        | {"priority": n, "passes": False}
        for n, task in enumerate(tasks, 1)
    ]
    return json.dumps({"branchName": branch, "userStories": stories}, indent=3, ensure_ascii=False)


def works_on(plan):
    """An agent that keeps to the file tools and git, and builds the package if there is none."""

    def agent(call):
        old = (call.root / plan).read_text()
        new = old
        if call.task:
            files = {name: PACKAGE[name] for name in PACKAGE if not (call.root / name).exists()}
            for name, content in (files | call.task.files()).items():
                yield tool("Write", file_path=str(call.root / name), content=content)
            before, title, after = old.partition(call.task.title)
            if plan.endswith(".json"):
                new = before + title + after.replace('"passes": false', '"passes": true', 1)
            else:
                new = "[x]".join(before.rsplit("[ ]", 1)) + title + after
            yield tool("Read", file_path=str(call.root / plan))
            yield tool("Write", file_path=str(call.root / plan), content=new)
            yield bash(COMMIT)
        yield call.report(all_done="[ ]" not in new and '"passes": false' not in new)

    return agent


def command(night, line, at=None, code=0):
    answer = night.run("sh", "-c", f"cd {shlex.quote(str(at or night.root))} && {line}")
    assert answer.returncode == code, answer.stdout + answer.stderr
    return answer.stdout + answer.stderr


def finish(night, plan=PLAN, line="ralph", tasks=(CUPS, OVEN)):
    night.agent, night.tasks, earlier = works_on(plan), tasks, len(night.calls)
    command(night, line)
    night.expect_finished(0)
    assert [call.task for call in night.calls[earlier:]] == list(tasks)


@pytest.fixture
def folder(night):
    """Where the empty folder `project` is."""
    night.root.mkdir()
    return night.root.parent


def test_from_setup(night, folder):
    command(night, "ralph-setup project", folder)
    assert "REPLACE ME" in command(night, "ralph", code=1)
    assert night.calls == []
    write(night.root, {PLAN: (night.root / PLAN).read_text().replace(PLACEHOLDER, BOXES)})
    finish(night)


def test_from_setup_and_import_with_prd_json(night, folder):
    command(night, "ralph-setup project --format prd", folder)
    write(night.root, {"tasks/prd-a.md": f"### US-001: {CUPS.title}\n### US-002: {OVEN.title}\n"})
    command(night, "ralph-import tasks/prd-a.md")
    finish(night, "prd.json")
    assert git(night.root, "branch", "--show-current") == "ralph/project\n"


@pytest.mark.parametrize("line", ["yes '' | ralph-enable", "ralph-enable-ci --json"])
def test_from_enable_in_a_plain_folder(night, line):
    write(night.root, PACKAGE | {"docs/prd.md": BOXES})
    assert "passed" in command(night, line)
    finish(night)


def test_from_prose(night, folder):
    proposals = [
        {
            "title": task.title,
            "description": "Be exact.\n- [ ] Not a task\nverify: `false`",
            "acceptanceCriteria": [f"50 gives {task.answer}"],
            "verify": f"{CHECK} tests.test_{task.name}",
        }
        for task in (CUPS, OVEN)
    ]
    night.agent = lambda call: iter([tool("StructuredOutput", tasks=proposals)])
    write(folder, {"idea.txt": "Ich möchte Tassen und Ofengrade umrechnen."})
    said = command(night, "ralph-import idea.txt project", folder)
    assert "Ich möchte Tassen" in night.calls[0].prompt
    offered = {each["name"] for each in night.server.requests[0].body["tools"]}
    assert not offered & {"Bash", "Write", "Edit"}
    assert f"verify: {CHECK} tests.test_cups" in said and "50 gives 12000" in said
    assert marks(night.root / PLAN) == [(CUPS.title, "open"), (OVEN.title, "open")]
    finish(night)
    assert "50 gives 12000" in night.calls[1].prompt


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        (text("I would rather not."), "rather not"),
        (tool("StructuredOutput", tasks=[]), "nothing to build"),
        (tool("StructuredOutput", tasks=[{"title": "No criteria"}]), "gave no plan"),
        (error(400, "Credit balance is too low"), "redit"),
    ],
)
def test_prose_that_gives_no_plan_leaves_nothing(night, reply, words):
    before = contents(write(night.root, {"idea.md": "An idea."}))
    night.weather = lambda request: reply
    assert words in command(night, "ralph-import idea.md", code=1)
    assert contents(night.root) == before


def test_from_the_flat_layout(night):
    night.commit_files(PACKAGE | {"PROMPT.md": "Follow @fix_plan.md", "@fix_plan.md": BOXES})
    assert "ralph-migrate" in command(night, "ralph", code=1)
    command(night, "ralph-migrate")
    finish(night)
    assert "Follow .ralph/fix_plan.md" in night.calls[0].prompt


def test_an_at_layout_with_a_generated_ralphrc_runs_as_it_is(night):
    own = {".ralph/PROMPT.md": "My own prompt.", ".ralphrc": GENERATED_RALPHRC}
    state = {".ralph/.call_count": "7", ".ralph/status.json": '{"status": "running"}'}
    plan = f"## High Priority\n{BOXES}\n## Completed\n- [x] Project initialization\n"
    night.commit_files(
        PACKAGE | own | state | {".ralph/@fix_plan.md": plan, ".ralph/@AGENT.md": ""}
    )
    finish(night, ".ralph/@fix_plan.md", "ralph --calls 50 --timeout 30")
    assert "My own prompt." in night.calls[0].prompt
    assert all((night.root / name).read_text() == content for name, content in own.items())


@pytest.mark.parametrize("place", ["", "scripts/ralph/"])
def test_a_prd_project_runs_as_it_is_and_its_next_feature_through_the_forwarder(night, place):
    plan, first = f"{place}prd.json", prd("ralph/measures", CUPS, OVEN)
    own = {plan: first, f"{place}CLAUDE.md": "My own loop.", f"{place}ralph.sh": "#!/bin/bash\n"}
    night.commit_files(PACKAGE | own)
    (night.root / place / "ralph.sh").chmod(0o755)
    finish(night, plan, "ralph --tool claude 5")
    assert git(night.root, "branch", "--show-current") == "ralph/measures\n"
    assert "My own loop." in night.calls[0].prompt and "50 → 12000" in night.calls[0].prompt
    assert not night.calls[1].resumed

    write(night.root, {plan: prd("ralph/halves", HALVE), f"{place}progress.txt": "A lesson."})
    command(night, "ralph-enable --non-interactive --forward")
    for ralphrc, cap in (("", 10), ("MAX_ITERATIONS=30\n", 30)):
        write(night.root, {".ralphrc": ralphrc})
        settings = json.loads(command(night, f"./{place}ralph.sh config --json"))["settings"]
        assert settings["MAX_ITERATIONS"]["value"] == cap
    finish(night, plan, f"./{place}ralph.sh --tool claude 20", [HALVE])
    assert git(night.root, "branch", "--show-current") == "ralph/halves\n"
    (archive,) = night.root.glob(f"{place}archive/*-measures")
    assert (archive / "prd.json").read_text() == first.replace("false", "true")
    assert (archive / "progress.txt").read_text() == "A lesson."
