"""`go test`, run with -json and shown as it is without."""

import json
import re
from collections import defaultdict
from pathlib import Path

from ralph_supervisor.checks.shims.call import Call, take

_VALUED = (
    r"--?(C|p|o|asmflags|bench|benchtime|buildmode|count|cover(mode|pkg)|cpu|exec|fuzz\w*|gcflags"
    r"|ldflags|list|mod|modfile|outputdir|overlay|parallel|pgo|\w+profile|run|shuffle|skip|tags"
    r"|timeout|toolexec|trace|vet)"
)
_OUTCOMES = {"run": "running", "pass": "passed", "fail": "failed", "skip": "skipped"}


def go_test(call: Call, arguments: list[str]) -> int:
    end = arguments.index("-args") if "-args" in arguments else len(arguments)
    options, packages, words = [], [], iter(arguments[1:end])
    for word in words:
        if word.startswith("-"):
            options.append(f"{word}={next(words, '')}" if re.fullmatch(_VALUED, word) else word)
        else:
            packages.append(word)
    names = {option.lstrip("-").partition("=")[0] for option in options}
    listing = [option for option in options if re.match(r"--?(tags|mod|modfile)=", option)]
    listed = call.ask("list", "-e", "-f", "{{.ImportPath}}\t{{.Dir}}", *listing, *packages)
    folders = dict(re.findall(r"(.+)\t(.+)", listed))
    if not folders or names & {"c", "C", "list", "n"} or len(folders) < len(packages):
        call.become(arguments)
    call.begin()
    take(options, "--?failfast", valued=False)
    if call.only is not None:
        chosen = {f if Path(f).is_dir() else str(Path(f).parent) for f in call.only}
        packages = [name for name in folders if str(Path(folders[name]).resolve()) in chosen]
        if not packages:
            return 0
        if all(call.only.values()) and "run" not in names:
            tests = {name.partition("::")[0] for some in call.only.values() for name in some}
            options.append(f"-run=^({'|'.join(sorted(tests))})$")
    events = _Events(call, folders, raw="json" in names, verbose="v" in names)

    def run(*some: str) -> int:
        # A cached answer is no second look at a test.
        return call.run(
            ["test", "-json", "-count=1", *some, *options, *arguments[end:]], events.show
        )

    code = run(*packages)
    if code and not events.started:
        # Before Go 1.24, one package with a missing import keeps all from running.
        for name in folders if call.only is None else packages:
            events.errors = ""
            if run(name) and name not in events.started:
                call.add(folders[name], [], "failed", events.errors)
    return code


class _Events:
    def __init__(self, call: Call, folders: dict[str, str], raw: bool, verbose: bool) -> None:
        self._call, self._folders, self._raw, self._verbose = call, folders, raw, verbose
        self._held: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
        self._failed: set[str] = set()
        self.started: set[str] = set()
        self.errors = ""  # the compiler's

    def show(self, line: str) -> str:
        try:
            event = json.loads(line)
            action, text = event["Action"], event.get("Output", "")
        except (ValueError, TypeError, KeyError):
            self._plain(line)
            return line
        package, test = event.get("Package", ""), event.get("Test", "")
        if action == "build-output":
            self._plain(text)
        elif package in self._folders:
            text = self._of_package(action, package, test, text)
        return line if self._raw else event.get("Output", "") if self._verbose else text

    def _plain(self, line: str) -> None:
        if unbuilt := re.match(r"FAIL\t(\S+) \[\w+ failed\]", line):
            self._of_package("fail", unbuilt[1], "", "")
        elif len(self.errors) < 100_000:
            self.errors += line

    def _of_package(self, action: str, package: str, test: str, text: str) -> str:
        self.started.add(package)
        folder = self._folders.get(package, package)
        if test and action in _OUTCOMES:
            self._call.add(folder, test.split("/"), _OUTCOMES[action])
        unfinished = [key for key in self._held if key[0] == package] if not test else []
        if action == "fail" and not test and not unfinished and package not in self._failed:
            own = re.search(rf"(?ms)^# {re.escape(package)}(_test)?\s.*?(?=^# |\Z)", self.errors)
            self._call.add(folder, [], "failed", own[0] if own else self.errors)
        if action == "fail":
            self._failed.add(package)
        if not test:
            ended = unfinished if action == "fail" else []
            return "".join(line for key in ended for line in self._held.pop(key)) + text
        held = self._held[package, test]
        if text and not text.startswith("=== "):
            held.insert(0 if text.lstrip().startswith("--- FAIL") else len(held), text)
        if action in ("pass", "skip", "fail"):
            del self._held[package, test]
        return "".join(held) if action == "fail" else ""
