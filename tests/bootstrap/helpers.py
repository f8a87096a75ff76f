"""Running the set-up commands in this process, and looking at what they leave."""

import subprocess
from contextlib import chdir
from importlib import import_module
from pathlib import Path

from click.testing import CliRunner

from ralph_supervisor.plans.file import PlanFile
from ralph_supervisor.settings.table import Settings

PLAN = ".ralph/fix_plan.md"
PLACEHOLDER = "- [ ] REPLACE ME with the first task\n"


def run(command, *arguments, at, answers=None, code=0):
    main = import_module(f"ralph_supervisor.cli.{command}").main
    with chdir(at):
        result = CliRunner().invoke(main, map(str, arguments), answers, catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return root


def contents(root):
    """Every file and folder, but for git's own."""
    paths = (path for path in root.rglob("*") if ".git" not in path.parent.relative_to(root).parts)
    return {str(path.relative_to(root)): path.is_file() and path.read_bytes() for path in paths}


def tasks(path):
    return PlanFile(path, Settings().optional_sections).read().tasks


def marks(path):
    return [(task.name, task.mark.value) for task in tasks(path)]


def backup(root):
    (folder,) = root.glob(".ralph_backup_*")
    return folder


def git(root, *arguments):
    return subprocess.check_output(["git", "-C", root, *arguments], text=True)


def imported(folder, name, content, *flags):
    """The plan of a new project made from this document."""
    write(folder, {name: content})
    run("import_document", name, "made", *flags, at=folder)
    return folder / "made" / ("prd.json" if "prd" in flags else PLAN)


def refused(folder, name, content):
    """The one line with which this document is refused, having changed nothing."""
    before = contents(write(folder, {name: content}))
    message = run("import_document", name, "made", at=folder, code=1).stderr
    assert contents(folder) == before
    assert message.count("\n") == 1
    assert Path(name).name in message
    return message
