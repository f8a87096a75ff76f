import asyncio
import json
import os
import socket
import subprocess
import tracemalloc
from contextlib import ExitStack
from datetime import UTC, datetime

import pytest

from ralph_supervisor.control.address import require_private, socket_path
from ralph_supervisor.control.client import send, watch
from ralph_supervisor.control.protocol import (
    VERSION,
    Activity,
    Allow,
    Changed,
    Context,
    Envelope,
    Pause,
    Reply,
    Resume,
    Say,
    Skip,
    Stop,
    Watch,
    encode,
)
from ralph_supervisor.control.server import MAX_CLIENTS, RECENT_ACTIVITIES, serve
from ralph_supervisor.errors import RalphError
from ralph_supervisor.project import locate
from ralph_supervisor.store.lock import holding

WATCH = encode(Envelope(VERSION, Watch()))


def said(text):
    return Activity(datetime(2026, 1, 1, tzinfo=UTC), 1, "said", text)


def agree(order):
    return Reply(True, "Done.")


def while_serving(project, scene, obey=agree):
    async def play():
        async with serve(project, obey) as publish:
            return await scene(publish)

    return asyncio.run(play())


def from_outside(project, client, obey=agree):
    """What the blocking `client()` returns while a run is listening."""
    return while_serving(project, lambda _: asyncio.to_thread(client), obey)


def connect(project):
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(str(socket_path(project)))
    return connection


@pytest.mark.parametrize(
    ("arguments", "order"),
    [
        (["pause"], Pause()),
        (["resume"], Resume()),
        (["stop"], Stop(now=False)),
        (["stop", "--now"], Stop(now=True)),
        (["skip"], Skip(None)),
        (["skip", "oven", "door"], Skip("oven door")),
        (["allow", "Bash(docker *)"], Allow("Bash(docker *)")),
        (["say", "用 tabs\nplease"], Say("用 tabs\nplease")),
        (["say", "--keep", "no", "\x1b[31mnew", "files"], Say("no new files", keep=True)),
    ],
)
def test_each_command_gives_its_order_and_prints_the_answer(project, arguments, order):
    def command():
        return subprocess.run(["ralph", *arguments], cwd=project.root, capture_output=True)

    heard = []
    done = from_outside(project, command, lambda order: heard.append(order) or agree(order))
    assert (done.returncode, done.stdout, heard) == (0, b"Done.\n", [order])


def test_an_order_that_the_run_refuses_is_one_line_and_exit_1(project):
    def refuse(order):
        raise RalphError("No task is called that.")

    def command():
        return subprocess.run(["ralph", "skip", "x"], cwd=project.root, capture_output=True)

    done = from_outside(project, command, refuse)
    assert (done.returncode, done.stderr) == (1, b"ralph: No task is called that.\n")


def test_the_socket_is_found_in_a_deep_foreign_path_from_another_kind_of_shell(
    tmp_path, monkeypatch
):
    def from_another_shell():
        monkeypatch.setenv("TMPDIR", str(tmp_path))
        monkeypatch.setenv("XDG_RUNTIME_DIR", str(tmp_path))
        return send(locate(tmp_path / "shortcut"), Pause())

    root = tmp_path.joinpath(*["很深的 文件夹"] * 20)
    subprocess.run(["git", "init", "-q", root], check=True)
    (tmp_path / "shortcut").symlink_to(root)
    assert from_outside(locate(root), from_another_shell).ok


def test_only_the_owner_can_open_the_socket_and_it_goes_with_the_run(project):
    path = socket_path(project)
    modes = from_outside(project, lambda: [p.stat().st_mode & 0o777 for p in (path.parent, path)])
    assert modes == [0o700, 0o600]
    assert not path.exists()


def test_a_socket_folder_that_others_can_open_is_not_trusted(tmp_path):
    (tmp_path / "private").mkdir(mode=0o700)
    (tmp_path / "link").symlink_to(tmp_path / "private")
    (tmp_path / "open").mkdir()
    (tmp_path / "open").chmod(0o777)
    require_private(tmp_path / "private")
    for name in ("link", "open"):
        with pytest.raises(RalphError, match="only you"):
            require_private(tmp_path / name)


def test_the_socket_of_a_killed_run_means_no_run_and_does_not_block_the_next(project):
    socket_path(project).parent.mkdir(mode=0o700, exist_ok=True)
    with socket.socket(socket.AF_UNIX) as dead:
        dead.bind(str(socket_path(project)))
    with pytest.raises(RalphError, match="no run is going"):
        send(project, Pause())
    assert from_outside(project, lambda: send(project, Pause())).ok


def test_a_run_that_is_not_listening_is_named(project):
    with holding(project), pytest.raises(RalphError, match=f"kill {os.getpid()}"):
        send(project, Pause())


def test_a_message_that_is_too_long_is_refused_with_the_fix(project):
    with pytest.raises(RalphError, match="Put it in a file"):
        send(project, Say("x" * 200_000))


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (b"hello", "cannot read"),
        (b'{"version": 1, "request": {"type": "say", "text": "\xff"}}', "cannot read"),
        (b'{"version": 1, "request": {"type": "dance"}}', "dance"),
        (b'{"a":' + b"[" * 50_000, "cannot read"),
        (b'{"version": 2, "request": 7}', "version 1 of the protocol, not 2"),
    ],
    ids=["not JSON", "not UTF-8", "unknown order", "deeply nested", "another version"],
)
def test_a_request_that_cannot_be_read_gets_a_refusal(project, line, words):
    def ask():
        with connect(project) as connection, connection.makefile("rb") as answer:
            connection.sendall(line + b"\n")
            return json.loads(answer.readline())

    reply = from_outside(project, ask)
    assert not reply["ok"]
    assert words in reply["message"]


@pytest.mark.parametrize("opening", [b"", WATCH], ids=["no request", "watching"])
def test_a_babbling_client_is_dropped(project, opening):
    def babble():
        with connect(project) as connection, pytest.raises(ConnectionError):
            connection.sendall(opening)
            connection.sendall(b"x" * 10_000_000)
        return send(project, Pause())

    assert from_outside(project, babble).ok


def test_silent_clients_cannot_keep_an_order_out(project):
    def crowd():
        with ExitStack() as stack:
            silent = [stack.enter_context(connect(project)) for _ in range(MAX_CLIENTS + 5)]
            return send(project, Stop()).ok, silent[0].recv(1)

    assert from_outside(project, crowd) == (True, b"")


def test_a_watcher_gets_the_recent_past_then_the_news_up_to_the_end_of_the_run(project):
    async def play():
        updates = watch(project)
        async with serve(project, agree) as publish:
            for number in range(RECENT_ACTIVITIES + 50):
                publish(said(f"step {number}"))
                publish(Context(1, number))
            first = await anext(updates)
            publish(said("\x1b[2Jlast \ud800words"))
            publish(Changed())
        return [first] + [update async for update in updates]

    past = [said(f"step {number + 50}") for number in range(RECENT_ACTIVITIES)]
    news = [Context(1, RECENT_ACTIVITIES + 49), said("last words"), Changed()]
    assert asyncio.run(play()) == past + news


def test_watching_ends_at_once_when_there_is_no_run(project):
    async def collect():
        return [update async for update in watch(project)]

    assert asyncio.run(collect()) == []


def test_a_watcher_that_stops_reading_costs_no_memory_and_is_told_to_catch_up(project):
    async def scene(publish):
        publish(said("hello"))
        updates = watch(project)
        await anext(updates)
        tracemalloc.start()
        for _ in range(5_000):
            publish(said("字" * 100_000))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        missed = 5_000
        while await anext(updates) != Changed():
            missed -= 1
        await updates.aclose()
        return peak, missed

    peak, missed = while_serving(project, scene)
    assert peak < 4_000_000
    assert missed > 0


def test_a_watcher_that_vanishes_disturbs_nothing(project, caplog):
    async def scene(publish):
        with connect(project) as connection:
            connection.sendall(WATCH)
            await asyncio.to_thread(connection.recv, 1)
        for _ in range(100):
            publish(Changed())
        return await asyncio.to_thread(send, project, Pause())

    assert while_serving(project, scene).ok
    assert caplog.text == ""
