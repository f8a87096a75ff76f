import os
import time

import pytest


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Puts a shell script on PATH under each of the names."""
    folder = tmp_path / "bin"
    folder.mkdir()
    monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)

    def write(names, script):
        for name in names.split():
            (folder / name).write_text(f"#!/bin/sh\ncd '{tmp_path}'\n{script}\n")
            (folder / name).chmod(0o755)

    return write


@pytest.fixture
def wait_for():
    def wait(condition):
        deadline = time.monotonic() + 30
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.02)

    return wait
