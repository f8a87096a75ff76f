"""Turning a title or a branch into a name for a folder."""

import re


def slug(words: str) -> str:
    """Letters and digits of any script, joined by hyphens: safe as a file name and in a branch."""
    return "-".join(re.findall(r"\w+", words))[:60].strip("-") or "feature"
