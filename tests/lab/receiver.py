"""A service on loopback that takes Apprise's json:// notifications."""

import json
from contextlib import suppress

from tests.lab.loopback import LoopbackServer, QuietHandler

SECRET = "made-up-hook-token"


class _Handler(QuietHandler):
    def do_POST(self):
        notice = json.loads(self.body())
        self.server.notices.append((notice["title"], notice["message"]))
        if self.server.hangs:
            self.server.stopping.wait()
        with suppress(ConnectionError):
            self.send_response(self.server.status)
            self.end_headers()


class Receiver(LoopbackServer):
    def __init__(self, status=200, hangs=False):
        super().__init__(_Handler)
        self.status, self.hangs = status, hangs
        self.url = f"json://127.0.0.1:{self.server_port}/{SECRET}"
        self.notices = []
