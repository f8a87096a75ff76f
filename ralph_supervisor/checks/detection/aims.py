"""What a command is aimed at: which languages, which packages, and whether it is fit to run."""

import re
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase

from ralph_supervisor.checks.detection.shell import Step, does_work, is_linter, runs_tests
from ralph_supervisor.checks.detection.steps import Read, Recipes

_PROGRAMS = {
    "python": r"python[\d.]*|py\.?test|uvx?|poetry|pdm|hatch|tox|nox|coverage|ruff|flake8|mypy",
    "javascript": r"node|p?np[mx]|yarn|bunx?|jest|vitest|mocha|ava|turbo|nx|lerna|eslint|tsc",
    "go": r"go|gotestsum|ginkgo|golangci-lint",
    "rust": r"cargo",
    "java": r"mvnw?|gradlew?",
    "dotnet": r"dotnet",
    "ruby": r"ruby|bundle|rake|rspec|rails",
    "php": r"php|phpunit|pest|composer",
    "swift": r"swift|xcodebuild",
    "elixir": r"mix",
    "dart": r"dart|flutter",
    "deno": r"deno",
    "c++": r"cmake|ctest",
}
_SHIPS_OR_WAITS = (
    r"--watch(All)?(=true)?( |$)|(^| )(watch|nodemon|watchexec|ptw|pytest-watch\w*|entr)( |$)"
    r"|\b(tsc|mocha|vitest|ava|karma|task)\b.* (-w|--ui|dev)( |$)"
    r"|cypress open|nx affected|--with-deps"
    r"|(^| )(?<!-[mkpt] )(deploy|publish|semantic-release|release-it|gh-pages)(:\S+)?( |$)"
    r"|(^|[ /])(deploy|publish|release)[\w-]*\.(sh|[cm]?js|ts|py)\b|\b(make|just|task|run) release"
    r"|\b(git|docker|gem|nuget) push|twine upload|\b(kubectl|terraform) apply|helm upgrade"
)
_REWRITES = r"--(fix|write)( |$)"  # a linter that edits the work is no judge of it
_ELSEWHERE = r"(?:cd|pushd|-C|--(?:prefix|cwd|dir|directory|project|manifest-path))[ =]"
_SOME_ONLY = rf"(^| )({_ELSEWHERE}(?!\.( |$))|(-F|-w|--filter|(--)?workspace|--scope)[ =](?![!-]))"
_OWN_TESTS = r" (\./)?(tests?|spec|src|e2e)/|playwright|cypress"
_EACH_IN_TURN = rf"(^| )({_ELSEWHERE}\S*[$%{{]|-execdir )"


def languages_of(words: Iterable[str]) -> set[str]:
    """Empty if no word is a toolchain's program, and so the command may run anything."""
    names = {word.rpartition("/")[2].lower().strip("$(){}") for word in words}
    return {
        language
        for language, programs in _PROGRAMS.items()
        if any(map(re.compile(programs).fullmatch, names))
    }


def all_steps(command: str, recipes: Recipes, read: Read) -> list[Step]:
    """With those of the shell scripts that it calls."""
    steps = []
    for step in recipes.steps(command):
        scripts = (read(word) for word in step[:2] if re.fullmatch(r"[\w.][\w./-]*\.sh", word))
        steps += [step, *recipes.steps("\n".join(scripts)[:20_000])]
    return steps


def is_unfit(steps: Iterable[Step], is_lint: bool = False) -> bool:
    """Whether it deploys, publishes, watches, or installs system packages."""
    unfit = f"{_SHIPS_OR_WAITS}|{_REWRITES}" if is_lint else _SHIPS_OR_WAITS
    lines = (" ".join(word for word in step if " " not in word or "--" in word) for step in steps)
    return any(re.search(unfit, line) for line in lines if not re.match("echo|printf|cd ", line))


def hides_failures(steps: Sequence[Step]) -> bool:
    """A shell loop has the exit code of its last turn, unless it does something about it."""
    words = {word for step in steps for word in step}
    return "done" in words and not any(re.match(r"exit|set$|\|\|$", word) for word in words)


def matches(name: str, patterns: Sequence[str]) -> bool:
    left_out = any(fnmatchcase(name, each[1:]) for each in patterns if each.startswith("!"))
    return not left_out and any(fnmatchcase(name, each) for each in patterns)


class Aim:
    """One step that checks something, with the `cd` before it."""

    def __init__(self, place: Step, step: Step) -> None:
        line = " ".join((*place, *step))
        self._languages = languages_of(step)
        self._words = [re.sub(r"^(--[\w-]+=)?['\"]?(\./)?", "", word) for word in line.split()]
        self.is_general = not re.search(_SOME_ONLY, line) and not re.search(_OWN_TESTS, line)
        self.delegates = bool(re.search(r"\b(make|just|task|p?npm|yarn|bun|turbo|nx|lerna) ", line))
        self.visits_each = bool(re.search(_EACH_IN_TURN, line))

    def may_run(self, language: str) -> bool:
        return not self._languages or language in self._languages

    def names(self, folder: str, package: str) -> bool:
        return any(
            f"{word}/".startswith(f"{folder}/")
            or (word.rstrip(".") == package and not self.is_general)
            or ("*" in word and matches(package, [word]) and not self.is_general)
            or ("*/" in f"{word}/" and fnmatchcase(folder, word.partition("*")[0] + "*"))
            for word in self._words
            if word and word[0] not in "*."
        )


def aims(steps: Iterable[Step], kind: str) -> Iterator[Aim]:
    place: Step = ()
    for step in steps:
        if {"cd", "pushd"} & {*step[:2]}:
            place = () if step[-1].startswith(("..", "-")) else step
        elif runs_tests(step) if kind == "tests" else is_linter(step) or _checks_types(step):
            yield Aim(place, step)


def _checks_types(step: Step) -> bool:
    return does_work(step) and bool(re.search("lint|type", " ".join(step)))
