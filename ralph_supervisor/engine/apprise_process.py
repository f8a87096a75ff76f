"""The short-lived process in which Apprise runs, so that it can neither hang nor swell a run.

Its message arrives on stdin, since anyone on the machine can read a command line.
"""

import signal
import sys

import msgspec
from msgspec import Struct

SENDING_SECONDS = 30


class Message(Struct, frozen=True):
    """With no body, the URLs are only checked."""

    urls: tuple[str, ...]
    title: str = ""
    body: str = ""


def main() -> int:
    """Prints the position of each URL that Apprise does not accept."""
    import apprise  # an extra, which the supervisor itself never loads

    signal.alarm(SENDING_SECONDS)  # also when nobody is left to end this process
    message = msgspec.json.decode(sys.stdin.buffer.read(), type=Message)
    services = apprise.Apprise()
    print(*(place for place, url in enumerate(message.urls, 1) if not services.add(url)))
    if not message.body:
        return 0
    # Naming the format makes Apprise escape the text for services that take HTML.
    sent = services.notify(message.body, message.title, body_format=apprise.NotifyFormat.TEXT)
    return 0 if sent else 1


if __name__ == "__main__":
    sys.exit(main())
