"""What is known of each account's quota, shared by all runs on the machine."""

from contextlib import suppress
from pathlib import Path

import msgspec
from platformdirs import user_state_path

from ralph_supervisor.core.rails.quota import Quota
from ralph_supervisor.files import write_text


class QuotaFile:
    """Only ever a hint, which the next call corrects, so a run does without it if it must."""

    def __init__(self, account_key: str) -> None:
        self._path: Path = user_state_path("ralph") / "quota" / f"{account_key}.json"
        self._known = Quota()
        self._shared = True

    def read(self) -> Quota:
        if self._shared:
            with suppress(OSError, msgspec.DecodeError):
                self._known = msgspec.json.decode(self._path.read_bytes(), type=Quota)
        return self._known

    def write(self, quota: Quota) -> None:
        if quota == self._known:
            return
        self._known = quota
        try:
            write_text(self._path, msgspec.json.encode(quota).decode())
        except OSError:
            self._shared = False
