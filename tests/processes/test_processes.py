import asyncio
import os
import shlex
import subprocess
import sys
import tracemalloc
from pathlib import Path

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ralph_supervisor.processes import labels
from ralph_supervisor.processes import running as processes
from ralph_supervisor.processes.running import Exit, run_process

SETSID = f"{sys.executable} -Sc 'import os, sys; os.setsid(); os.execvp(sys.argv[1], sys.argv[1:])'"
SUPERVISOR = f"{sys.executable} {Path(__file__).with_name('supervisor.py')}"
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


def shell(command, **options):
    usual = {"cwd": Path(), "env": os.environ, "timeout": 60, "stop": asyncio.Event()}
    return run_process(["sh", "-c", command], **usual | {"on_line": print} | options)


def lines_of(command, **options):
    lines = []
    return asyncio.run(shell(command, on_line=lines.append, **options)), lines


async def started(sleepers, name):
    await asyncio.to_thread(sleepers.process, name)


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(processes, "INTERRUPT_SECONDS", 0.1)
    monkeypatch.setattr(processes, "TERMINATE_SECONDS", 0.1)


def test_lines_arrive_in_order_with_the_exit_code():
    ended, lines = lines_of("echo a; echo b >&2; echo; printf c; exit 3")
    assert (ended, lines) == (Exit(3, "exited"), [b"a", b"b", b"", b"c"])


def test_errors_can_be_kept_apart():
    errors = []
    assert lines_of("echo a; echo b >&2", on_error_line=errors.append)[1] == [b"a"]
    assert errors == [b"b"]


def test_a_large_input_and_a_long_line_survive():
    line = b"x" * 5_000_000
    assert lines_of("cat", stdin=line + b"\n")[1] == [line]


def test_input_that_is_never_read_does_no_harm():
    assert lines_of("true", stdin=b"x" * 5_000_000)[0] == Exit(0, "exited")


def test_an_endless_line_is_cut_and_memory_stays_bounded(monkeypatch):
    monkeypatch.setattr(processes, "MAX_LINE_BYTES", 1_000_000)
    tracemalloc.start()
    _, lines = lines_of("head -c 100000000 /dev/zero; echo; echo next")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert lines == [bytes(1_000_000), b"next"]
    assert peak < 10_000_000


@given(st.lists(st.text("a\n\r").map(str.encode)))
def test_lines_do_not_depend_on_how_the_bytes_arrive(chunks):
    lines = []
    cutter = processes._Lines(lines.append)
    for chunk in [*chunks, b"end"]:
        cutter.feed(chunk)
    cutter.finish()
    assert lines == b"".join([*chunks, b"end"]).split(b"\n")


def test_a_program_that_is_not_there_is_an_os_error():
    options = {"cwd": Path(), "env": os.environ, "timeout": 60, "stop": asyncio.Event()}
    with pytest.raises(FileNotFoundError):
        asyncio.run(run_process(["no-such-program"], on_line=print, **options))


@pytest.mark.parametrize(
    "through",
    ["", "nohup", SETSID, "env -i", pytest.param(f"env -i {SETSID}", marks=on_linux)],
    ids=["background", "nohup", "own session", "no environment", "both"],
)
def test_what_is_left_behind_is_ended(sleepers, through):
    ended, lines = lines_of(f"{sleepers.behind('server', through)}; echo done")
    assert (ended, lines[-1]) == (Exit(0, "exited"), b"done")
    assert not sleepers.alive("server")


def test_the_variable_and_descent_suffice_where_limits_cannot_be_read(sleepers, monkeypatch):
    monkeypatch.setattr(labels, "labeller", lambda label: None)
    bare = f"env -i {SETSID} {sleepers.command('child')} &"
    wait = f"until [ -e {sleepers._folder}/child.pid ]; do sleep 0.01; done"
    lines_of(sleepers.behind("server", SETSID, first=f"{bare} {wait}"))
    assert not sleepers.alive("server")
    assert not sleepers.alive("child")


def test_ending_early_begins_with_an_interrupt_and_reads_on():
    async def scene():
        stop, lines = asyncio.Event(), []

        def on_line(line):
            lines.append(line)
            stop.set()

        command = "trap 'echo cost; exit 0' INT; echo ready; while :; do sleep 0.05; done"
        return await shell(command, stop=stop, on_line=on_line), lines

    assert asyncio.run(scene()) == (Exit(0, "stopped"), [b"ready", b"cost"])


def test_a_timeout_is_reported():
    assert lines_of("sleep 600", timeout=0.05)[0].why == "timed_out"


@pytest.mark.parametrize("way", ["stop", "cancel"])
def test_processes_that_ignore_signals_are_killed(sleepers, impatient, way):
    deaf = "trap '' INT TERM HUP"
    command = f"{sleepers.behind('server', SETSID, deaf)}; exec {sleepers.command('main', deaf)}"

    async def scene():
        stop = asyncio.Event()
        task = asyncio.create_task(shell(command, stop=stop))
        await started(sleepers, "main")
        stop.set() if way == "stop" else task.cancel()
        await asyncio.wait([task])
        return "cancel" if task.cancelled() else task.result()

    assert asyncio.run(scene()) == ("cancel" if way == "cancel" else Exit(-9, "stopped"))
    assert not sleepers.alive("server")
    assert not sleepers.alive("main")


def test_a_listener_that_raises_ends_the_tree(sleepers):
    with pytest.raises(ValueError, match="not a number"):
        command = f"{sleepers.behind('server', SETSID)}; echo not a number; sleep 600"
        asyncio.run(shell(command, on_line=int))
    assert not sleepers.alive("server")


def test_another_calls_processes_and_our_own_children_are_left_alone(sleepers):
    stranger = subprocess.Popen(
        shlex.split(sleepers.command("git")), env={}, start_new_session=True
    )
    finished = subprocess.Popen(["sh", "-c", "exit 7"], start_new_session=True)
    sleepers.until(lambda: psutil.Process(finished.pid).status() == psutil.STATUS_ZOMBIE)

    async def scene():
        stop = asyncio.Event()
        command = f"{sleepers.behind('theirs', f'env -i {SETSID}')}; {sleepers.command('other')}"
        other = asyncio.create_task(shell(command, stop=stop))
        await started(sleepers, "other")
        await shell(sleepers.behind("mine", SETSID))
        alive = [name for name in ("mine", "theirs", "other", "git") if sleepers.alive(name)]
        stop.set()
        await other
        return alive

    assert asyncio.run(scene()) == ["theirs", "other", "git"]
    assert finished.wait() == 7
    stranger.kill()
    stranger.wait()


def test_an_inner_ralph_leaves_the_outer_ones_processes_alone(sleepers, tmp_path):
    inner = f"{SUPERVISOR} mark {tmp_path}/stamp {shlex.quote(sleepers.behind('inner', SETSID))}"
    ended, _ = lines_of(
        f"{sleepers.behind('outer', SETSID)}; {inner} && kill $(cat {tmp_path}/outer.pid)"
    )
    assert ended.code == 0
    assert not sleepers.alive("inner")


@pytest.mark.parametrize("through", ["", pytest.param("env -i PATH=$PATH", marks=on_linux)])
def test_the_outer_ralph_ends_what_a_dead_inner_one_left(sleepers, tmp_path, through):
    """The inner call stops the inner Ralph and its watcher, so only the outer one can act."""
    freeze = "import psutil, sys; ralph = psutil.Process(int(sys.argv[1])); ralph.suspend()\n"
    freeze += "[child.kill() for child in ralph.children()]; ralph.kill()"
    call = f"{sleepers.behind('inner', SETSID)}; {sys.executable} -c {shlex.quote(freeze)} $PPID; :"
    lines_of(f"{through} {SUPERVISOR} mark {tmp_path}/stamp {shlex.quote(call)}")
    assert not sleepers.alive("inner")


@on_linux
def test_as_process_one_orphans_are_reaped_while_the_call_runs(needs, tmp_path):
    alone = [needs("unshare"), "--map-root-user", "--pid", "--fork", "--mount-proc"]
    if subprocess.run([*alone, "true"], capture_output=True).returncode:
        pytest.skip("this system allows no process namespace")
    call = "orphan=$(sleep 0.1 >&- & echo $!); while kill -0 $orphan; do sleep 0.05; done; exit 7"
    supervisor = [*SUPERVISOR.split(), "mark", tmp_path / "stamp", call]
    assert subprocess.run([*alone, *supervisor], timeout=60).returncode == 7


def test_a_process_that_psutil_fails_on_does_not_save_the_others(sleepers, monkeypatch):
    def as_on_macos(process):
        raise SystemError("returned a result with an exception set")

    monkeypatch.setattr(psutil.Process, "ppid", as_on_macos)
    assert asyncio.run(shell(sleepers.behind("left"))) == Exit(0, "exited")
    assert not sleepers.alive("left")
