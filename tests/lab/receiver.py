"""A service on loopback that takes Apprise's json:// notifications."""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SECRET = "made-up-hook-token"


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        notice = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.notices.append((notice["title"], notice["message"]))
        if self.server.hangs:
            self.server.stopping.wait()
        with suppress(ConnectionError):
            self.send_response(self.server.status)
            self.end_headers()

    def log_message(self, format, *arguments):
        """Keep test output quiet."""


class Receiver(ThreadingHTTPServer):
    def __init__(self, status=200, hangs=False):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.status, self.hangs = status, hangs
        self.url = f"json://127.0.0.1:{self.server_port}/{SECRET}"
        self.notices = []
        self.stopping = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.stopping.set()
        self.shutdown()
        self.server_close()
