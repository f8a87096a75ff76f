"""The releases of Claude Code that matter, each found by trying the ones around it."""

import re

OLDEST = "2.1.259"  # the first with --permission-prompts
RUNNING_TOTALS = "2.1.277"  # from here on, a resumed call's cost includes the session's
OLDEST_FOR_SANDBOX = "2.1.284"  # before it, no sandboxed command starts as root on Linux


def predates(version: str, release: str) -> bool:
    """False for a version that cannot be read."""
    found, wanted = ([*map(int, re.findall(r"\d{1,9}", each))] for each in (version, release))
    return bool(found) and found < wanted
