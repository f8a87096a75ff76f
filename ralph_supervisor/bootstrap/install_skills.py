"""Copying the /prd and /ralph skills to where an agent looks for them."""

import os
from pathlib import Path

from ralph_supervisor.bootstrap.changes import Changes

SKILLS = Path(__file__).with_name("skills")


def skills_folder(tool: str) -> Path:
    if tool == "amp":
        return Path.home() / ".config/amp/skills"
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude") / "skills"


def install_skills(folder: Path) -> Changes:
    # The backup goes beside `folder`: inside it, the agent could take a copy for a skill.
    with Changes(folder.parent) as changes:
        for skill in sorted(SKILLS.glob("*/SKILL.md")):
            changes.write(folder / skill.relative_to(SKILLS), skill.read_text(encoding="utf-8"))
    return changes
