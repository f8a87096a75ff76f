"""The small project that the scripted agent works on, and the shell commands that it uses."""

import shlex
from dataclasses import dataclass

PLAN = ".ralph/fix_plan.md"
CHECK = "python3 -B -m unittest -q"
COMMIT = "git add -A && git commit -qm work"


def put(path, content):
    return f"printf %s {shlex.quote(content)} > {path}"


def edit_plan(script):
    return f"sed -i.old {shlex.quote(script)} {PLAN} && rm {PLAN}.old"  # BSD sed needs a suffix


@dataclass(frozen=True)
class Task:
    name: str
    title: str
    formula: str
    answer: int  # what the function returns for 50

    def source(self, formula=None):
        return f"def {self.name}(x):\n    return {formula or self.formula}\n"

    def test(self):
        return (
            f"import unittest\n\nfrom pantry.{self.name} import {self.name}\n\n\n"
            f"class Test(unittest.TestCase):\n    def test_{self.name}(self):\n"
            f"        self.assertEqual({self.name}(50), {self.answer})\n"
        )

    def files(self, formula=None):
        """The task's code, or a wrong `formula`, and its test."""
        return {
            f"pantry/{self.name}.py": self.source(formula),
            f"tests/test_{self.name}.py": self.test(),
        }

    def write(self, formula=None):
        return " && ".join(put(*file) for file in self.files(formula).items())

    def tick(self):
        return edit_plan(rf"s/\[ \] {self.title}/[x] {self.title}/")

    def drop(self):
        return edit_plan(f"/{self.title}/d")


DOZENS = Task("dozens", "Count eggs in dozens", "x // 12", 4)  # in the project from the start
CUPS = Task("cups", "Convert cups to millilitres", "x * 240", 12000)
OVEN = Task("oven", "Turn oven Fahrenheit into Celsius", "(x - 32) * 5 // 9", 10)
HALVE = Task("halve", "Halve a recipe for two people", "x // 2", 25)
YEAST = Task("yeast", "Swap fresh yeast for dried", "x // 3", 16)
RICE = Task("rice", "Work out how much water rice needs", "x * 3 // 2", 75)
THREE = (CUPS, OVEN, HALVE)
FIVE = (*THREE, YEAST, RICE)
MENU = tuple(
    Task(f"dish_{n:02}", f"Price dish {n:02} on the menu", f"x + {n}", 50 + n) for n in range(1, 21)
)
KNOWN = FIVE + MENU


def project_files(tasks, done):
    boxes = "".join(f"- [{'x' if task in done else ' '}] {task.title}\n" for task in tasks)
    files = {
        "pantry/__init__.py": "",
        "tests/__init__.py": "",
        "README.md": "# pantry\n",
        ".gitignore": "__pycache__/\n",
        PLAN: f"# Plan\n\n{boxes}",
        ".ralph/PROMPT.md": "Build the pantry package. One module and one test per task.\n",
        ".ralphrc": f'CHECK_COMMAND="{CHECK}"\nALLOWED_TOOLS="Bash,Read,Edit,Write"\n',
    }
    for task in (DOZENS, *done):
        files |= task.files()
    return files


def unticked(root):
    plan = (root / PLAN).read_text() if (root / PLAN).exists() else ""
    return [task for task in KNOWN if f"[ ] {task.title}" in plan]
