"""Word to the user, on the desktop and through Apprise. No failure here reaches the run."""

import html
import importlib.util
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

import msgspec
import structlog

from ralph_supervisor.engine import apprise_process
from ralph_supervisor.engine.apprise_process import SENDING_SECONDS, Message
from ralph_supervisor.errors import RalphError
from ralph_supervisor.settings.table import Settings
from ralph_supervisor.text import one_line, plain

CLOSING_SECONDS = 5
_LONGEST_BODY = 1500  # fits one message on the common chat services
# -P: a file in the project must not be imported in place of a library.
_APPRISE = (sys.executable, "-P", "-m", apprise_process.__name__)
_APPLESCRIPT = (
    "on run argv\ndisplay notification (item 2 of argv) with title (item 1 of argv)\nend run"
)


class Notifier:
    def __init__(self, settings: Settings) -> None:
        self._desktop = settings.notify
        self._urls = settings.notify_urls
        self.is_on = bool(self._desktop or self._urls)
        self._sending: dict[threading.Thread, subprocess.Popen[bytes]] = {}
        if self._urls:
            _check(self._urls)

    def send(self, title: str, body: str) -> None:
        """Returns at once and never raises."""
        title = one_line(title)
        body = plain(body).strip()[:_LONGEST_BODY] or title
        if self._desktop:
            self._start(desktop_command(title, body, sys.platform), b"", _ring_bell)
        if self._urls:
            message = msgspec.json.encode(Message(self._urls, title, body))
            self._start(_APPRISE, message, _log_failure)

    def close(self) -> None:
        """Gives what is under way a few seconds, then ends it."""
        deadline = time.monotonic() + CLOSING_SECONDS
        for waiter, process in list(self._sending.items()):
            waiter.join(max(0, deadline - time.monotonic()))
            process.kill()
            waiter.join()

    def _start(self, argv: Sequence[str], stdin: bytes, on_failure: Callable[[], None]) -> None:
        try:
            process = subprocess.Popen(
                argv,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,  # Apprise's errors can quote a URL
                start_new_session=True,  # Ctrl+C ends the run, not the word of it
            )
        except (OSError, UnicodeError):
            on_failure()
            return
        waiter = threading.Thread(
            target=self._wait_for, args=(process, stdin, on_failure), daemon=True
        )
        self._sending[waiter] = process
        waiter.start()

    def _wait_for(
        self, process: subprocess.Popen[bytes], stdin: bytes, on_failure: Callable[[], None]
    ) -> None:
        try:
            process.communicate(stdin, timeout=SENDING_SECONDS)
        except subprocess.TimeoutExpired:
            process.kill()
        if process.wait():
            on_failure()
        del self._sending[threading.current_thread()]


def desktop_command(title: str, body: str, platform: str) -> list[str]:
    """The text is always an argument, never part of a script."""
    if platform == "darwin":
        return ["osascript", "-e", _APPLESCRIPT, "--", title, body]
    # notify-send reads backslash escapes in a body, and the desktop reads markup there.
    literal = html.escape(body, quote=False).replace("\\", "\\\\")
    return ["notify-send", "--app-name=Ralph", "--", title, literal]


def _check(urls: tuple[str, ...]) -> None:
    if importlib.util.find_spec("apprise") is None:
        raise RalphError(
            "NOTIFY_URLS is set, but Apprise is not installed. "
            "Install Ralph with its `notify` extra, or unset NOTIFY_URLS."
        )
    message = msgspec.json.encode(Message(urls))
    checked = subprocess.run(_APPRISE, input=message, capture_output=True, check=False)
    if checked.returncode:
        raise RalphError("NOTIFY_URLS: Apprise failed on these URLs. Check each, or reinstall it.")
    if refused := checked.stdout.decode().split():
        raise RalphError(
            f"NOTIFY_URLS: Apprise does not accept URL {', '.join(refused)} of {len(urls)}. "
            "Write it as Apprise's documentation shows, such as ntfy://TOPIC."
        )


def _ring_bell() -> None:
    with suppress(OSError):  # the terminal may be gone
        if sys.stderr.isatty():
            print("\a", end="", file=sys.stderr, flush=True)


def _log_failure() -> None:
    with suppress(OSError):
        structlog.get_logger().warning("notification.failed", setting="NOTIFY_URLS")
