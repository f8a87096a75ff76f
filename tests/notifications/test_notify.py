"""Real Apprise against a loopback receiver, and stand-ins for the desktop's programs."""

import os
import pty
import subprocess
import sys

import psutil
import pytest
from structlog.testing import capture_logs

from ralph_supervisor.engine import notifier as notify
from ralph_supervisor.engine.notifier import Notifier, desktop_command
from ralph_supervisor.errors import RalphError
from ralph_supervisor.settings.table import Settings
from tests.lab.receiver import SECRET, Receiver

DESKTOP = "notify-send osascript"


def couriers():
    children = psutil.Process().children()
    alive = [child for child in children if child.status() != psutil.STATUS_ZOMBIE]
    return [
        child for child in alive if "ralph_supervisor.engine.apprise_process" in child.cmdline()
    ]


def test_every_url_gets_the_notice_as_plain_text(wait_for):
    with Receiver() as first, Receiver() as second:
        notifier = Notifier(Settings(notify_urls=(first.url, second.url)))
        notifier.send("Finished:\n汤", "3 of 3 \x1b[31mdone\nNext: ralph report")
        wait_for(lambda: first.notices and second.notices)
        notifier.close()
    assert first.notices == second.notices == [("Finished: 汤", "3 of 3 done\nNext: ralph report")]


def test_a_hanging_service_holds_up_nothing_and_leaves_no_process(wait_for, monkeypatch):
    monkeypatch.setattr(notify, "CLOSING_SECONDS", 0.1)
    with Receiver(hangs=True) as stuck, Receiver() as working:
        notifier = Notifier(Settings(notify_urls=(f"{stuck.url}?rto=6000", working.url)))
        notifier.send("Parked", "Boil water")
        wait_for(lambda: stuck.notices and working.notices)
        (courier,) = couriers()
        assert SECRET not in " ".join(courier.cmdline())
        notifier.close()
        assert not courier.is_running()


def test_a_failure_is_logged_without_the_url(capfd):
    with Receiver(status=500) as broken, capture_logs() as logs:
        notifier = Notifier(Settings(notify_urls=(broken.url,)))
        notifier.send("Parked", "")
        notifier.close()
    assert [entry["event"] for entry in logs] == ["notification.failed"]
    assert SECRET not in f"{logs}{capfd.readouterr()}"


def test_a_bad_url_is_refused_by_position_only(capfd):
    with Receiver() as good, pytest.raises(RalphError, match="URL 2 of 2") as refusal:
        Notifier(Settings(notify_urls=(good.url, f"nonesuch://{SECRET}")))
    assert SECRET not in f"{refusal.value}{capfd.readouterr()}"
    assert not good.notices


def test_missing_apprise_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "apprise", None)
    with pytest.raises(RalphError, match="`notify` extra"):
        Notifier(Settings(notify_urls=("nonesuch://topic",)))


def test_apprise_is_neither_in_the_supervisor_nor_taken_from_the_project(tmp_path, monkeypatch):
    (tmp_path / "apprise.py").write_text("raise SystemExit(1)")
    monkeypatch.chdir(tmp_path)
    with Receiver() as receiver:
        Notifier(Settings(notify_urls=(receiver.url,))).close()
    assert "apprise" not in sys.modules


def test_the_desktop_is_told_only_when_asked(install, tmp_path):
    install(DESKTOP, 'printf "%s\\n" "$@" >> shown')
    for wanted in (False, True):
        notifier = Notifier(Settings(notify=wanted))
        notifier.send(f"-t {wanted}", 'Say "$HOME"\0')
        notifier.close()
    shown = (tmp_path / "shown").read_text()
    assert shown.endswith('--\n-t True\nSay "$HOME"\n')
    assert "False" not in shown


def test_text_is_never_script_or_markup():
    body = r'Show "<b>" in C:\new & save'
    *script, title, shown = desktop_command("Parked", body, "darwin")
    assert (title, shown, "Show" in " ".join(script)) == ("Parked", body, False)
    assert desktop_command("Parked", body, "linux")[-1] == r'Show "&lt;b&gt;" in C:\\new &amp; save'


@pytest.mark.parametrize("installed", [DESKTOP, ""])
def test_without_a_working_desktop_the_terminal_rings(install, installed, tmp_path):
    install(installed, "exit 1")
    program = (
        "from ralph_supervisor.engine.notifier import *\n"
        "notifier = Notifier(Settings(notify=True)); notifier.send('a', 'b'); notifier.close()"
    )
    screen, terminal = pty.openpty()
    environment = os.environ | {"PATH": str(tmp_path / "bin")}
    subprocess.run([sys.executable, "-c", program], stderr=terminal, env=environment, check=True)
    os.write(terminal, b".")
    assert os.read(screen, 1) == b"\a"
    os.close(terminal)
    os.close(screen)
