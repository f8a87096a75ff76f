"""Every setting, once: its type, keys, flags, help and default."""

from datetime import time
from typing import Annotated, Literal, get_type_hints

from msgspec import Struct

from ralph_supervisor.settings import kinds
from ralph_supervisor.settings.kinds import Kind, choice, count, number, text

Words = tuple[str, ...]


class Row(Struct, frozen=True):
    keys: str  # for .ralphrc and the environment; of several, the first wins
    flags: str
    kind: Kind
    help: str

    @property
    def name(self) -> str:
        return (self.keys or self.flags).split()[0]


# fmt: off
class Settings(Struct, frozen=True, kw_only=True):
    plan_file: Annotated[str, Row(
        "PLAN_FILE", "--plan", text("FILE"),
        "A Markdown checklist or prd.json. Default: the project's own.")] = ""
    prompt_file: Annotated[str, Row(
        "PROMPT_FILE", "-p --prompt", text("FILE"),
        "Instructions for every call. Default: the project's own.")] = ""
    optional_sections: Annotated[Words, Row(
        "OPTIONAL_SECTIONS", "", kinds.HEADINGS,
        "Headings whose tasks are not required.",
    )] = ("Optional", "Future", "Future Enhancements", "Nice to Have")

    check_command: Annotated[str, Row(
        "CHECK_COMMAND", "--check", text("COMMAND"),
        "What must pass for a task to count. Default: detected.")] = ""
    check_timeout_minutes: Annotated[float, Row(
        "CHECK_TIMEOUT_MINUTES", "--check-timeout", kinds.MINUTES,
        "Time limit for one check.")] = 10
    review: Annotated[bool | None, Row(
        "REVIEW", "--review/--no-review", kinds.SWITCH_OR_AUTO,
        "Review every task, or none. Default: auto, for those that tests do not settle.")] = None
    review_model: Annotated[str, Row(
        "REVIEW_MODEL", "--review-model", text("NAME"),
        "The reviewer's model. Default: the worker's.")] = ""

    max_calls_per_hour: Annotated[int, Row(
        "MAX_CALLS_PER_HOUR", "-c --calls", count(1, 1_000_000),
        "Most calls started in any 60 minutes.")] = 100
    max_tokens_per_hour: Annotated[int, Row(
        "MAX_TOKENS_PER_HOUR", "", count(0),
        "Most input and output tokens in any 60 minutes; 0 for no cap.")] = 0
    timeout_minutes: Annotated[float, Row(
        "CLAUDE_TIMEOUT_MINUTES", "-t --timeout", kinds.MINUTES,
        "Time limit for one call.")] = 15
    max_iterations: Annotated[int, Row(
        "MAX_ITERATIONS", "--max-iterations", count(0),
        "Most calls in a run; 0 for no cap.")] = 200
    max_cost: Annotated[float | None, Row(
        "MAX_COST", "--max-cost", number("USD", 0, 1_000_000),
        "Most dollars in a run; 0 for no cap. Default: 50 if an API key or gateway pays.")] = None
    until: Annotated[time | None, Row(
        "RUN_UNTIL", "--until", kinds.CLOCK,
        "Start no call after this local time.")] = None

    tool: Annotated[Literal["claude", "codex", "amp", "custom"], Row(
        "AGENT_TOOL", "--tool", choice("claude", "codex", "amp", "custom"),
        "The agent to run.")] = "claude"
    model: Annotated[str, Row(
        "CLAUDE_MODEL", "--model", text("NAME"),
        "The model, or a ladder such as sonnet,opus. Default: the agent's own.")] = ""
    effort: Annotated[str, Row(
        "CLAUDE_EFFORT", "--effort", text("LEVEL"),
        "How hard the model thinks, such as low, or a ladder such as low,high.")] = ""
    fallback_model: Annotated[str, Row(
        "CLAUDE_FALLBACK_MODEL", "--fallback-model", text("NAME"),
        "The model to use while the first is overloaded.")] = ""
    claude_command: Annotated[Words, Row(
        "CLAUDE_CODE_CMD", "", kinds.COMMAND,
        "How to start Claude Code; may have arguments.")] = ("claude",)
    agent_command: Annotated[Words, Row(
        "AGENT_COMMAND", "", kinds.COMMAND,
        "For --tool custom: a program that takes a prompt on stdin.")] = ()

    allowed_tools: Annotated[Words | None, Row(
        "ALLOWED_TOOLS CLAUDE_ALLOWED_TOOLS", "--allowed-tools", kinds.TOOLS,
        "Permission rules that replace the default ones.")] = None
    extra_allowed_tools: Annotated[Words, Row(
        "EXTRA_ALLOWED_TOOLS", "", kinds.TOOLS,
        "Permission rules to add, such as Bash(docker compose *).")] = ()
    claude_tools: Annotated[str, Row(
        "CLAUDE_TOOLS", "", choice("needed", "all"),
        "Offer the model only the tools that a run can use, or all.")] = "needed"
    sandbox: Annotated[bool, Row(
        "SANDBOX_PROVIDER", "--sandbox", kinds.SANDBOX,
        "Confine the agent's commands and the checks.")] = False
    sandbox_hosts: Annotated[Words, Row(
        "SANDBOX_HOSTS", "", kinds.HOSTS,
        "Hosts that the sandbox may reach besides package registries.")] = ()
    skip_permissions: Annotated[bool, Row(
        "", "--dangerously-skip-permissions", kinds.SWITCH,
        "Turn off every permission check.")] = False

    continue_session: Annotated[bool | None, Row(
        "SESSION_CONTINUITY CLAUDE_USE_CONTINUE", "--continue/--no-continue", kinds.SWITCH,
        "Carry the agent's session on. Default: yes, but not with prd.json.")] = None
    session_expiry_hours: Annotated[float, Row(
        "SESSION_EXPIRY_HOURS CLAUDE_SESSION_EXPIRY_HOURS", "--session-expiry",
        number("HOURS", 0.0001, 100_000),
        "Age at which a session is left for a fresh one.")] = 24
    session_max_tokens: Annotated[int, Row(
        "SESSION_MAX_TOKENS", "", count(1),
        "Context size at which a session is left for a fresh one.")] = 100_000

    no_progress_threshold: Annotated[int, Row(
        "CB_NO_PROGRESS_THRESHOLD", "", count(1),
        "Calls in a row without progress that open the breaker.")] = 3
    same_error_threshold: Annotated[int, Row(
        "CB_SAME_ERROR_THRESHOLD", "", count(1),
        "Calls in a row with the same error that open the breaker.")] = 5
    output_decline_percent: Annotated[int, Row(
        "CB_OUTPUT_DECLINE_THRESHOLD", "", count(1, 100),
        "Percent by which output must fall, twice without progress, to open the breaker.")] = 70
    cooldown_minutes: Annotated[float, Row(
        "CB_COOLDOWN_MINUTES", "", number("MINUTES", 0, 1_000_000),
        "How long an open breaker refuses a new start.")] = 30
    auto_reset_circuit: Annotated[bool, Row(
        "CB_AUTO_RESET", "--auto-reset-circuit", kinds.SWITCH,
        "Close an open breaker at the start.")] = False

    quota_reserve: Annotated[float, Row(
        "QUOTA_RESERVE", "", kinds.SHARE,
        "Share of each quota window to leave unused.")] = 0.02
    allow_overage: Annotated[bool, Row(
        "ALLOW_OVERAGE", "", kinds.SWITCH,
        "Go on with paid overage once the quota is spent.")] = False
    max_wait_hours: Annotated[float, Row(
        "MAX_WAIT_HOURS", "", number("HOURS", 0, 100_000),
        "Longest wait for quota; a longer one ends the run.")] = 12

    parallel: Annotated[int, Row(
        "PARALLEL_TASKS", "--parallel", count(1, 64),
        "Tasks to run at once, each in a checkout of its own.")] = 1
    worktree: Annotated[bool, Row(
        "USE_WORKTREE", "--worktree", kinds.SWITCH,
        "Deliver nothing: leave the accepted work on a ralph/ branch.")] = False
    in_place: Annotated[bool, Row(
        "IN_PLACE", "--in-place", kinds.SWITCH,
        "Work in your own folder, not in a copy. Leave it alone meanwhile.")] = False
    worktree_setup: Annotated[str, Row(
        "WORKTREE_SETUP", "", text("COMMAND"),
        "Prepares each checkout, with what a copy cannot provide.")] = ""

    live: Annotated[bool, Row(
        "LIVE_OUTPUT", "-l --live", kinds.SWITCH,
        "Show the agent's words and tool calls as they come.")] = False
    show_tool_args: Annotated[bool, Row(
        "LIVE_SHOW_TOOL_ARGS", "--show-tool-args", kinds.SWITCH,
        "With --live, also show commands and paths.")] = False
    verbose: Annotated[bool, Row(
        "RALPH_VERBOSE VERBOSE_PROGRESS", "-v --verbose", kinds.SWITCH,
        "Log progress during each call.")] = False
    dry_run: Annotated[bool, Row(
        "DRY_RUN", "--dry-run", kinds.SWITCH,
        "Show the settings, next task, prompt and command; call nothing.")] = False
    notify: Annotated[bool, Row(
        "ENABLE_NOTIFICATIONS", "-n --notify", kinds.SWITCH,
        "Desktop notices when a run ends, parks a task or waits long.")] = False
    notify_urls: Annotated[Words, Row(
        "NOTIFY_URLS", "", kinds.URLS,
        "Apprise URLs that get the same notices.")] = ()
# fmt: on


def table() -> dict[str, Row]:
    """Each field of `Settings` with its row."""
    hints = get_type_hints(Settings, include_extras=True)
    return {field: hints[field].__metadata__[0] for field in Settings.__struct_fields__}


def ladder(setting: str) -> tuple[str, ...]:
    """The models or efforts, from the one that each task starts on."""
    return tuple(filter(None, map(str.strip, setting.split(",")))) or ("",)
