import json
from pathlib import Path

from hypothesis import strategies as st

from ralph_supervisor.plans.file import PlanFile
from ralph_supervisor.settings.table import Settings

SAMPLES = Path(__file__).with_name("samples")
EXPECTED = json.loads((SAMPLES / "expected.json").read_bytes())
READABLE = [name for name, reading in EXPECTED.items() if "error" not in reading]

CHECKLIST = PlanFile(Path("plan.md"), Settings().optional_sections)
PRD = PlanFile(Path("prd.json"), ())

# No two of these are about the same thing.
TITLES = [
    "Convert cups to millilitres",
    "Turn oven Fahrenheit into Celsius",
    "Halve a recipe for two people",
    "Swap fresh yeast for dried",
    "Work out how much water rice needs",
    "Add a printable shopping list",
    "Add dark theme colours",
    "Write the install page",
    "Warn when spices pass their date",
    "库存不足时发出提醒",
    "按产地筛选茶叶",
    "Export `menus` as **CSV** files",
]


def boxes(*titles):
    return "".join(f"- [ ] {title}\n" for title in titles)


def titles(tasks):
    return [task.title for task in tasks]


def keys(plan):
    return {task.title: task.key for task in plan.tasks}


def prd(*stories, **layout):
    return json.dumps({"userStories": stories}, ensure_ascii=False, **layout)


def tagged(*stories, **layout):
    document = {"master": {"metadata": {"tasks": 0}, "tasks": stories}}
    return json.dumps(document, ensure_ascii=False, **layout)


def story(number, title, **fields):
    return {"id": f"US-{number}", "title": title, "passes": False} | fields


ODD_LINES = [
    *("", "", "## Now", "## Optional", "### Later", "# Future", "Optional", "---", "==="),
    *("```", "  ```", "~~~", "<!--", "-->", "prose", "  a note", "  verify: `true`", "- bullet"),
    *("> quote", "> ## Optional", "  - _Requirements: 1.1_", "[ ] unread"),
]
odd_boxes = st.builds(
    "{}{} [{}]{} {}".format,
    st.sampled_from(["", "", "", " ", "  ", "    ", "\t", "> "]),
    st.sampled_from(["-", "-", "-", "*", "1.", "##", "###", "### B-1."]),
    st.sampled_from("   x!-~"),
    st.sampled_from(["", "", "", "*"]),
    st.sampled_from(TITLES[:6]),
)
odd_lines = st.lists(odd_boxes | st.sampled_from(ODD_LINES), max_size=14)


@st.composite
def odd_versions(draw, count):
    """A checklist with every kind of line, then versions of it with lines added or deleted."""
    lines = draw(odd_lines)
    newline, start = draw(st.sampled_from(["\n", "\r\n"])), draw(st.sampled_from(["", "\ufeff"]))
    versions = [lines]
    for _ in range(count - 1):
        version = lines.copy()
        for _ in range(draw(st.integers(1, 3))):
            at = draw(st.integers(0, len(version)))
            version[at : at + draw(st.integers(0, 2))] = draw(odd_lines)[:2]
        versions.append(version)
    return [start + newline.join(version) for version in versions]
