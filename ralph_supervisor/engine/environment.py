"""The variables that make a program in a checkout use the checkout, not the user's folder."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from ralph_supervisor.git.copying import moved

_STAYS = re.compile(r"HOME$|XDG_|CLAUDE_CONFIG_DIR$|CODEX_HOME$|TMPDIR$")
# These find a project's environment by the project's path.
_MANAGERS = {"poetry.lock": ("poetry", "env", "info", "--path"), "Pipfile": ("pipenv", "--venv")}
_EDITABLE = ("*.pth", "*.egg-link", "__editable__*finder.py")


class Environment:
    def __init__(self, top: Path, root: Path) -> None:
        self._top, self._root = top, root

    def of_copy(self, copy: Path) -> dict[str, str]:
        wanted = {name: value for name, value in os.environ.items() if str(self._top) in value}
        wanted = {name: value for name, value in wanted.items() if not _STAYS.match(name)}
        if self._managed:
            wanted["VIRTUAL_ENV"] = self._managed
        if self._sources:
            earlier = filter(None, [os.environ.get("PYTHONPATH")])
            wanted["PYTHONPATH"] = os.pathsep.join([*earlier, *self._sources])
        return {name: moved(value, self._top, copy) for name, value in wanted.items()}

    @cached_property
    def _managed(self) -> str:
        for marker, argv in _MANAGERS.items():
            if (self._root / marker).exists():
                with suppress(OSError, subprocess.SubprocessError):
                    done = subprocess.run(
                        argv, cwd=self._root, capture_output=True, check=True, timeout=60
                    )
                    return os.fsdecode(done.stdout).strip()
        return ""

    @cached_property
    def _sources(self) -> list[str]:
        """The project's folders that a Python environment outside it imports from."""
        found = []
        for file in self._editable_installs():
            with suppress(OSError):
                text = os.fsdecode(file.read_bytes())
                inside = rf"(?m){re.escape(str(self._top))}(?:/[^'\n]*)?(?='|$)"
                paths = re.findall(inside, text.partition("\nNAMESPACES")[0])
                found += [
                    str(Path(path).parent) if file.suffix == ".py" else path for path in paths
                ]
        return list(dict.fromkeys(found))

    def _editable_installs(self) -> Iterator[Path]:
        programs = filter(None, map(shutil.which, ("python3", "python", "pytest")))
        named = filter(None, (self._managed, *map(os.environ.get, ("VIRTUAL_ENV", "CONDA_PREFIX"))))
        prefixes = (
            *map(Path, named),
            *(Path(p).parent.parent for p in programs),
            Path.home() / ".local",
        )
        for prefix in dict.fromkeys(prefixes):
            if not prefix.is_relative_to(self._top):
                for packages in prefix.glob("lib/python*/*-packages"):
                    yield from (file for pattern in _EDITABLE for file in packages.glob(pattern))
