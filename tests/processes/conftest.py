import time
from contextlib import suppress

import psutil
import pytest


class Sleepers:
    """Shell commands that sleep, and whose processes the test can find again."""

    def __init__(self, folder):
        self._folder = folder
        self._found = {}

    def command(self, name, first=""):
        script = self._folder / f"{name}.sh"
        pid = self._folder / f"{name}.pid"
        script.write_text(
            f"{first}\necho $$ > {pid}.new; /bin/mv {pid}.new {pid}\nexec /bin/sleep 600"
        )
        return f"/bin/sh {script}"

    def behind(self, name, through="", first=""):
        """Leaves an orphan that holds the pipes, and goes on once it runs."""
        wait = f"until [ -e {self._folder}/{name}.pid ]; do sleep 0.01; done"
        return f"({through} {self.command(name, first)} &); {wait}"

    def started(self, name):
        return (self._folder / f"{name}.pid").exists()

    def process(self, name):
        self.until(lambda: self.started(name))
        if name not in self._found:
            self._found[name] = psutil.Process(int((self._folder / f"{name}.pid").read_text()))
        return self._found[name]

    def alive(self, name):
        try:
            return self.process(name).status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    def until(self, condition):
        deadline = time.monotonic() + 30
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.01)

    def end(self):
        for file in self._folder.glob("*.pid"):
            with suppress(psutil.Error):
                self.process(file.stem).kill()


@pytest.fixture
def sleepers(tmp_path):
    made = Sleepers(tmp_path)
    yield made
    made.end()
