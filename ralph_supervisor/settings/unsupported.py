"""Flags and keys that would have no effect, mostly frankbria's, so that none goes unnoticed."""

import re
from collections.abc import Iterator, Mapping

from ralph_supervisor.errors import RalphError
from ralph_supervisor.settings.kinds import NO
from ralph_supervisor.settings.table import Settings, table

_QUEUE = "there is no queue; add the work to the plan with `ralph-import`"
_GITHUB = "Ralph writes nothing to GitHub; `ralph report --markdown` gives text for a pull request"
_PROVIDERS = "there is no docker or e2b sandbox; use --sandbox, or run Ralph inside a container"
_GATE = "a run ends only when the plan is done and the checks pass"


def _each(names: str, why: str) -> dict[str, str]:
    return dict.fromkeys(names.split(), why)


FLAGS = {
    **_each(
        "--queue-status --queue-next --queue-clear --queue-remove --process-queue --resume-queue "
        "--halt-on-failure",
        _QUEUE,
    ),
    **_each(
        "--github-issue --comment-progress --comment-interval --close-summary --create-pr "
        "--link-issue --draft-pr --create-followups --followup-label --auto-close --add-label",
        _GITHUB,
    ),
    **_each(
        "--sandbox-image --sandbox-memory --sandbox-cpus --sandbox-network --sandbox-template "
        "--sandbox-id --sandbox-timeout --sandbox-keep-alive --sandbox-max-cost "
        "--sandbox-cost-alert --sync-include --sync-exclude",
        _PROVIDERS,
    ),
}

_KEYS = {
    **_each(
        "GITHUB_ISSUE COMMENT_PROGRESS CLOSE_SUMMARY CREATE_PR LINK_ISSUE DRAFT_PR "
        "CREATE_FOLLOWUPS AUTO_CLOSE ADD_COMPLETION_LABELS",
        _GITHUB,
    ),
    **_each("QUEUE_FILE RALPH_LOOP_CMD", _QUEUE),
    **_each("MAX_CONSECUTIVE_TEST_LOOPS MAX_CONSECUTIVE_DONE_SIGNALS", _GATE),
    **_each(
        "PERMISSION_MODE SKIP_PERMISSIONS DANGEROUSLY_SKIP_PERMISSIONS",
        "--dangerously-skip-permissions works on the command line only",
    ),
    "CB_PERMISSION_DENIAL_THRESHOLD": "refused tools never stop a run; the report lists them",
    "CLAUDE_MIN_VERSION": "Ralph knows which version of Claude Code it needs",
    "RALPH_DIR": "Ralph's files are always in .ralph/",
    "RALPH_SHELL_INIT_FILE": "Ralph runs no shell file; source it before you start",
    "SANDBOX_E2B_MAX_COST": "there is no e2b sandbox; MAX_COST caps what the agent spends",
}
# Generated files spell these defaults out, and then the user has asked for nothing.
_STOCK = {
    "CB_PERMISSION_DENIAL_THRESHOLD": "2",
    "CLAUDE_MIN_VERSION": "2.0.76",
    "MAX_CONSECUTIVE_DONE_SIGNALS": "2",
    "MAX_CONSECUTIVE_TEST_LOOPS": "3",
    "RALPH_DIR": ".ralph",
}
# Without effect, or with one only beside something that is refused or warned of.
_HARMLESS = (
    "PROJECT_(NAME|TYPE|ROOT)|TASK_SOURCES|GITHUB_TASK_LABEL|BEADS_FILTER|FIX_PLAN_FILE|AGENT_FILE"
    "|CLAUDE_OUTPUT_FORMAT|CLAUDE_AUTO_UPDATE|ENABLE_BACKUP|COMMENT_INTERVAL|FOLLOWUP_LABEL"
    "|RALPH_HOME|RALPH_JSONL_SAFE_MAX_BYTES|(SANDBOX_DOCKER|SANDBOX_E2B|SYNC)_.*"
)
_FOR_THE_AGENT = r"(ANTHROPIC|CLAUDE_CODE|OPENAI|CODEX|AMP|AWS)_.*|PATH|(?i:(HTTPS?|ALL|NO)_PROXY)"


def warnings(ralphrc: Mapping[str, str], environment: Mapping[str, str]) -> Iterator[str]:
    for key, why in _KEYS.items():
        value = environment.get(key) or ralphrc.get(key, "")
        if value.lower() not in ("", _STOCK.get(key), *NO):
            yield f"{key} is not supported and has no effect: {why}."
    known = [key for row in table().values() for key in row.keys.split()]
    for key, value in ralphrc.items():
        if key in known or key in _KEYS or re.fullmatch(_HARMLESS, key):
            continue
        if meant := _closest(key, known):
            yield f"{key} in .ralphrc is not a setting. Did you mean {meant}?"
        elif re.fullmatch(_FOR_THE_AGENT, key) and value and value != environment.get(key):
            yield f"{key} in .ralphrc does not reach the agent. Export it before you start Ralph."


def for_another_agent(settings: Settings, flags: Mapping[str, str]) -> Iterator[str]:
    """Generated files hold Claude Code's permission rules, so only the flag stops another agent."""
    tool = settings.tool
    if tool == "claude" or settings.skip_permissions:
        return
    if "allowed_tools" in flags:
        raise RalphError(f"--tool {tool} cannot honour --allowed-tools. Remove one of them.")
    if settings.allowed_tools is not None:
        yield f"ALLOWED_TOOLS is for Claude Code. It does not limit --tool {tool}."
    if settings.extra_allowed_tools and tool != "amp":
        yield f"EXTRA_ALLOWED_TOOLS has no effect with --tool {tool}."


def _closest(key: str, known: list[str]) -> str | None:
    from difflib import get_close_matches  # Most files have no unknown key.

    key = key.upper()
    prefixed = (name for name in (f"CLAUDE_{key}", key.removeprefix("RALPH_")) if name in known)
    return next(prefixed, None) or next(iter(get_close_matches(key, known, 1, cutoff=0.85)), None)
