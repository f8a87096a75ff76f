"""`ralph` with a clock that skips its waits. The stand-in is told how far ahead it is."""

import asyncio
import os
import sys
from pathlib import Path

from ralph_supervisor.engine.lifetime import Options, run_project
from ralph_supervisor.project import locate
from tests.lab.clock import HastyClock

if __name__ == "__main__":
    clock, ahead = HastyClock(), Path(f"{os.environ['DIARY']}.ahead")
    clock.on_nap = lambda: ahead.write_text(str(clock.skipped.total_seconds()))
    options = Options({"timeout_minutes": "0.05"}, clock=clock)
    sys.exit(asyncio.run(run_project(locate(Path(sys.argv[1])), options)).exit_code)
