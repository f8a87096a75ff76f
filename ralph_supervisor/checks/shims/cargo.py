"""`cargo test`, whose results are text: only its JSON says which target they belong to."""

import json
import re
from pathlib import Path
from typing import Any, NamedTuple

from ralph_supervisor.checks.shims.call import Call, take

_OUTCOMES = {"ok": "passed", "FAILED": "failed", "ignored": "skipped", None: "running"}
_NAMED_KINDS = ("bin", "test", "example", "bench")


class _Target(NamedTuple):
    package: str
    kind: str
    name: str
    source: str

    def options(self) -> list[str]:
        return ["-p", self.package, f"--{self.kind}", *[self.name] * (self.kind in _NAMED_KINDS)]


def cargo_test(call: Call, arguments: list[str]) -> int:
    start = arguments.index("test") + 1
    end = arguments.index("--") if "--" in arguments else len(arguments)
    options, harness = arguments[start:end], arguments[end:]
    manifest = [f"--manifest-path={path}" for path in take([*options], "--manifest-path")]
    metadata = call.ask(*arguments[: start - 1], "metadata", "--no-deps", *manifest)
    if metadata[:1] != "{" or take([*options], "--no-run|--message-format|--help|-h", valued=False):
        call.become(arguments)
    call.begin()
    take(options, "-q|--quiet|--no-fail-fast", valued=False)
    take(harness, "-q|--quiet", valued=False)
    take(options, "--color")
    shared = [*options]
    targets = _targets(json.loads(metadata), shared)
    lines = _Lines(call, targets)

    def run(some: list[str]) -> int:
        ours = ["--no-fail-fast", "--message-format=json", "--color=never"]
        return call.run([*arguments[:start], *ours, *some, *harness], lines.show)

    if call.only is not None:
        targets = [
            t for t in targets if any(_holds(t, targets, *each) for each in call.only.items())
        ]
    elif not (code := run(options)) or not lines.errors:
        return code
    # One target that does not compile keeps all from running, unless each has its own turn.
    code = 0
    for target in targets:
        lines.errors = ""
        if run([*shared, *target.options()]):
            code = 101
            if lines.errors:
                call.add(target.source, [], "failed", lines.errors)
    return code if call.only is not None else 101


def _targets(metadata: dict[str, Any], options: list[str]) -> list[_Target]:
    """Those that the options choose, which are taken out of the list."""
    named, excluded = take(options, "-p|--package"), take(options, "--exclude")
    every = take(options, "--workspace|--all", valued=False)
    usual = metadata.get("workspace_default_members", metadata["workspace_members"])
    kinds = take(options, "--(lib|doc|bins|tests|examples|benches|all-targets)", valued=False)
    kinds += [f"{kind} {name}" for kind in _NAMED_KINDS for name in take(options, f"--{kind}")]
    found = []
    for package in metadata["packages"]:
        chosen = package["name"] in named if named else package["id"] in usual
        if package["name"] in excluded or not (every or chosen):
            continue
        for target in package["targets"]:
            kind = target["kind"][0] if target["kind"][0] in _NAMED_KINDS else "lib"
            own = {f"--{kind}", f"--{kind}s", f"{kind} {target['name']}"} & {*kinds}
            tested = target["test"] and (not kinds or {"--tests", "--all-targets"} & {*kinds})
            if "custom-build" not in target["kind"] and (own or tested):
                found.append(_Target(package["name"], kind, target["name"], target["src_path"]))
            if target["doctest"] and (not kinds or "--doc" in kinds):
                found.append(_Target(package["name"], "doc", target["name"], target["src_path"]))
    return found


def _holds(target: _Target, targets: list[_Target], file: str, tests: list[str]) -> bool:
    """A file that is no target's own belongs to those in the nearest folder above it."""
    if tests and (target.kind == "doc") not in {test.startswith("doc::") for test in tests}:
        return False
    if any(file == other.source for other in targets):
        return file == target.source
    folders = {Path(other.source).parent for other in targets}
    nearest = next((folder for folder in Path(file).parents if folder in folders), None)
    return file.endswith(".rs") and Path(target.source).parent == nearest


class _Lines:
    def __init__(self, call: Call, targets: list[_Target]) -> None:
        self._call = call
        self._sources = {t.name.replace("-", "_"): t.source for t in targets if t.kind == "doc"}
        self._source, self._test = "", [""]
        self._listing = self._failed = self._is_open = False
        self.errors = ""  # the compiler's

    def show(self, line: str) -> str:
        if line.startswith('{"reason":') and not self._listing:
            return self._message(json.loads(line))
        if begun := re.match(r" +(?:Running .*[/`]([^/`]+-[0-9a-f]{16})\b|Doc-tests (\S+))", line):
            self._source = self._sources.get(begun[1] or begun[2].replace("-", "_"), ".")
            self._listing, self._failed = True, False
        elif line.startswith(("failures:", "successes:", "test result:")):
            self._listing = False
        elif re.match(r"error: (doc)?test failed", line):
            self._listing = False
            if not self._failed:
                self._call.add(self._source, [], "failed")
        elif self._listing:
            self._result(line.rstrip())
        return line

    def _result(self, line: str) -> None:
        if test := re.match(r"test (.+?)(?: - [a-z ]+)? \.\.\.(?: (ok$|FAILED$|ignored))?", line):
            doc = re.fullmatch(r".+? - (.*?) ?\(line \d+\)", test[1])
            self._test, word = ["doc", doc[1] or "crate"] if doc else [test[1]], test[2]
            self._is_open = not word
        elif self._is_open and (end := re.search("(ok|FAILED)$", line)):  # after what it printed
            word = end[1]
        else:
            return
        self._failed |= word == "FAILED"
        self._call.add(self._source, self._test, _OUTCOMES[word])

    def _message(self, message: dict[str, Any]) -> str:
        if message.get("executable"):
            self._sources[Path(message["executable"]).name] = message["target"]["src_path"]
        if message["reason"] != "compiler-message":
            return ""
        text: str = message["message"]["rendered"]
        if message["message"]["level"] == "error":
            self.errors += text.partition("\n")[0] + "\n"
        return text
