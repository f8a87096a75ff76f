"""The benchmarks and the soak: `tests/run --exec python -m tests.benchmarks [PART ...]`.

Each figure is taken beside its yardstick in the same run. Run them on an idle machine.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.benchmarks import commands, nights, soak
from tests.benchmarks.measuring import scratch_home

PARTS = {
    "rough-night": nights.rough_night,
    "gap": nights.gap,
    "request": nights.request_size,
    "parallel": nights.parallel,
    "commands": commands.every_command,
    "rest": soak.at_rest,
    "stream": soak.huge_stream,
    "soak": soak.soak,
}


def main(names):
    if unknown := set(names) - set(PARTS):
        sys.exit(f"No such part: {', '.join(unknown)}. There are: {', '.join(PARTS)}.")
    missed = 0
    for name in names or PARTS:
        print(f"== {name}", flush=True)
        with TemporaryDirectory(prefix="ralph-bench-") as folder, scratch_home(Path(folder)):
            for figure in PARTS[name](Path(folder)):
                grade = {None: "", True: "ok", False: "MISS"}[figure.met]
                print(f"{grade:5}{figure.what:46} {figure.value}", flush=True)
                missed += figure.met is False
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
