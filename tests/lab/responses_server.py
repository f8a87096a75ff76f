"""A scripted OpenAI Responses API on loopback, to drive the real Codex CLI in tests.

with ResponsesServer([shell("git status"), text("done")]) as server:
    environment = server.install(home)
"""

import json
import time
import uuid
from contextlib import suppress
from dataclasses import dataclass, field

from tests.lab.loopback import LoopbackServer, QuietHandler

KEY = "dummy-not-a-secret"


@dataclass(frozen=True)
class Reply:
    items: list = field(default_factory=list)
    status: int = 200  # anything else is sent with `error` as its body
    error: dict = field(default_factory=dict)
    headers: dict = field(default_factory=dict)
    input_tokens: int = 100
    cached_tokens: int = 0
    stall: bool = False  # go silent until the server stops
    repeat: bool = False  # also answer every later request


def text(value, **options):
    """Say something, which ends the turn."""
    content = [{"type": "output_text", "text": value}]
    return Reply([{"type": "message", "role": "assistant", "content": content}], **options)


def shell(command, **options):
    call = {"name": "exec_command", "arguments": json.dumps({"cmd": command, "login": False})}
    return Reply([{"type": "function_call", "call_id": uuid.uuid4().hex, **call}], **options)


def patch(body):
    call = {"name": "apply_patch", "input": f"*** Begin Patch\n{body}\n*** End Patch\n"}
    return Reply([{"type": "custom_tool_call", "call_id": uuid.uuid4().hex, **call}])


def error(status, message="scripted error", *, headers=None, repeat=True, **fields):
    body = {"message": message, **fields}
    return Reply(status=status, error=body, headers=headers or {}, repeat=repeat)


def quota(five_hour, weekly, resets_at=None):
    """A subscription's headers, from the percentage used of each window."""
    headers = {}
    for name, used, minutes in (("primary", five_hour, 300), ("secondary", weekly, 10_080)):
        headers[f"x-codex-{name}-used-percent"] = str(used)
        headers[f"x-codex-{name}-window-minutes"] = str(minutes)
        headers[f"x-codex-{name}-reset-at"] = str(resets_at or int(time.time()) + 3600)
    return headers


def _events(reply):
    response = {"id": f"resp_{uuid.uuid4().hex}"}
    yield {"type": "response.created", "response": response}
    for item in reply.items:
        yield {"type": "response.output_item.done", "item": {"id": uuid.uuid4().hex, **item}}
    usage = {
        "input_tokens": reply.input_tokens,
        "input_tokens_details": {"cached_tokens": reply.cached_tokens},
        "output_tokens": 20,
        "total_tokens": reply.input_tokens + 20,
    }
    if reply.error:
        yield {"type": "response.failed", "response": response | {"error": reply.error}}
    else:
        yield {"type": "response.completed", "response": response | {"usage": usage}}


class _Handler(QuietHandler):
    def do_POST(self):
        body = self.body()
        if (self.command, self.path) == ("POST", "/v1/responses"):
            reply = self.server.answer(json.loads(body))
        else:
            self.server.strays.append(f"{self.command} {self.path}")
            reply = self.server.otherwise
        if reply.stall:
            self.server.stopping.wait()
            return
        with suppress(ConnectionError):  # tests end the client on purpose
            self._send(reply)

    do_GET = do_CONNECT = do_POST

    def _send(self, reply):
        streaming = reply.status == 200
        self.send_response(reply.status)
        self.send_header("content-type", "text/event-stream" if streaming else "application/json")
        for name, value in reply.headers.items():
            self.send_header(name, value)
        self.end_headers()
        if not streaming:
            self.wfile.write(json.dumps({"error": reply.error}).encode())
            return
        for event in _events(reply):
            self.wfile.write(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode())


class ResponsesServer(LoopbackServer):
    """Answers each model request with the next reply, and with a 400 when none is left."""

    def __init__(self, script):
        super().__init__(_Handler)
        self.script = list(script)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.arrivals = []  # of each request, in epoch seconds
        self.strays = []  # every other request
        self.otherwise = error(404, "only POST /v1/responses is served")

    def answer(self, request):
        self.requests.append(request)
        self.arrivals.append(time.time())
        if not self.script:
            return error(400, "the script is exhausted")
        return self.script[0] if self.script[0].repeat else self.script.pop(0)

    def install(self, home, retries=0):
        """Points the Codex of `home` here, and returns the variables that go with that."""
        (home / ".codex").mkdir(exist_ok=True)
        (home / ".codex/config.toml").write_text(
            f"""model_provider = "scripted"
            [model_providers.scripted]
            name = "Scripted"
            base_url = "{self.url}/v1"
            env_key = "SCRIPTED_API_KEY"
            request_max_retries = 0
            stream_max_retries = {retries}
            [sandbox_workspace_write]
            exclude_slash_tmp = true
            [analytics]
            enabled = false
            [features]
            plugins = false
            """
        )
        # Codex makes no sandbox helper in a home that is inside its temporary folder.
        (home / "tmp").mkdir(exist_ok=True)
        # Whatever else Codex might ask of the internet ends here too.
        proxy = {"HTTPS_PROXY": self.url, "NO_PROXY": "127.0.0.1"}
        return {"SCRIPTED_API_KEY": KEY, "TMPDIR": str(home / "tmp"), **proxy}
