"""What confined code may write, read and reach: one policy for the agent and for the checks."""

import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import platformdirs
from msgspec import Struct

from ralph_supervisor.git.storage import state_folder
from ralph_supervisor.masking import MODEL_PREFIXES, is_secret
from ralph_supervisor.project import Project
from ralph_supervisor.sandbox.folders import folders_of
from ralph_supervisor.settings.table import Settings


class _Toolchain(Struct, frozen=True):
    programs: str
    markers: str
    hosts: str
    caches: str  # `CACHE` is the user's cache folder; a variable before `=` can move one


_TOOLCHAINS = (
    _Toolchain(
        "python3 uv",
        "pyproject.toml setup.py setup.cfg requirements.txt Pipfile",
        "pypi.org files.pythonhosted.org",
        "PIP_CACHE_DIR=CACHE/pip UV_CACHE_DIR=~/.cache/uv POETRY_CACHE_DIR=CACHE/pypoetry",
    ),
    _Toolchain(
        "node bun deno",
        "package.json deno.json",
        "registry.npmjs.org registry.yarnpkg.com repo.yarnpkg.com jsr.io",
        "npm_config_cache=~/.npm YARN_CACHE_FOLDER=CACHE/yarn ~/.yarn/berry CACHE/pnpm "
        "DATA/pnpm/store ~/.bun/install/cache CACHE/node/corepack DENO_DIR=CACHE/deno",
    ),
    _Toolchain(
        "cargo",
        "Cargo.toml",
        "crates.io index.crates.io static.crates.io",
        "CARGO/registry CARGO/git",
    ),
    _Toolchain(
        "go",
        "go.mod go.work",
        "proxy.golang.org sum.golang.org",
        "GOCACHE=CACHE/go-build GOMODCACHE=GO/pkg/mod GO/pkg/sumdb",
    ),
    _Toolchain(
        "mvn gradle",
        "pom.xml build.gradle build.gradle.kts",
        "repo.maven.apache.org repo1.maven.org plugins.gradle.org",
        "~/.m2/repository ~/.gradle/caches",
    ),
    _Toolchain("bundle", "Gemfile", "rubygems.org index.rubygems.org", "~/.bundle/cache"),
)
_LOGINS = """
    CLAUDE/.credentials.json CLAUDE/settings.json CLAUDE/.claude.json CLAUDE/backups ~/.claude.json
    ~/.claude.json.backup ~/.config/anthropic CODEX/auth.json ~/.local/share/amp/secrets.json
    ~/.aws ~/.azure ~/.config/gcloud GOOGLE_APPLICATION_CREDENTIALS=~/.config/gcloud
    ~/.ssh ~/.gnupg ~/.netrc ~/.git-credentials ~/.config/gh ~/.pypirc CARGO/credentials.toml"""
_PROVIDERS = (*MODEL_PREFIXES, "AWS_", "AZURE_")
# Claude Code's own settings can supply these, where Ralph's environment does not show them.
_ALWAYS_SECRET = (
    *("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_CUSTOM_HEADERS"),
    *("ANTHROPIC_FOUNDRY_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN", "AWS_BEARER_TOKEN_BEDROCK"),
    "NOTIFY_URLS",
)


class Policy(Struct, frozen=True):
    root: Path  # what may be written: the whole checkout, or in place the project
    git_dir: Path
    caches: list[Path]
    protected: list[Path]  # not to be written
    hidden: list[Path]  # not to be read either
    shown: list[Path]  # to be read, though inside what is hidden
    hosts: list[str]
    variables: list[str]  # not to be seen

    def filesystem(self, commits: bool, scratch: Iterable[Path] = ()) -> dict[str, list[str]]:
        """In the form that Claude Code and sandbox-runtime share."""
        git = [self.git_dir]
        in_git = [self.git_dir / "hooks", self.git_dir / "config"]
        read_only = in_git if commits else [*git, *_existing([self.root / ".git"])]
        lists = {
            "allowWrite": [self.root, *self.caches, *scratch, *(git if commits else [])],
            "denyWrite": [*self.protected, *read_only],
            "denyRead": self.hidden,
            "allowRead": self.shown,
        }
        return {name: [str(path) for path in paths] for name, paths in lists.items()}


def policy_for(settings: Settings, project: Project, root: Path) -> Policy:
    """For code that runs in `root`: the project's own folder, or its folder in a checkout."""
    toolchains, folders = _toolchains(root), folders_of(project, root)
    stores = [folders.users_git_dir / "ralph", *folders.users_git_dir.glob("worktrees/*/ralph")]
    logs = [root / ".ralph/logs", root / ".ralph/sessions"]
    sockets = Path(f"/tmp/ralph-{os.geteuid()}")
    private = [*stores, platformdirs.user_state_path("ralph"), state_folder(), sockets]
    keys = _settings_with_keys(root, folders.top, project.root, folders.users_top)
    # The next call would run what this one put in npx's cache, unconfined.
    launcher = _places("~/.npm/_npx") if settings.claude_command[0] == "npx" else []
    secret = [name for name in os.environ if name.startswith(_PROVIDERS) and is_secret(name)]
    return Policy(
        root=root if folders.in_place else folders.top,
        git_dir=folders.git_dir,
        caches=_existing(path for each in toolchains for path in _places(each.caches)),
        protected=[root / ".ralphrc", *_existing([*folders.off_limits, *stores, *logs, *launcher])],
        hidden=_existing([*private, *_places(_LOGINS), *keys]),
        # The checkout's git borrows objects from the state folder.
        shown=[] if folders.in_place else _existing([folders.top, project.state_dir / "objects"]),
        hosts=[
            *(host for each in toolchains for host in each.hosts.split()),
            *settings.sandbox_hosts,
        ],
        variables=sorted({*_ALWAYS_SECRET, *secret}),
    )


def make_caches() -> None:
    """Only a folder that exists can be opened to the sandbox."""
    for toolchain in _TOOLCHAINS:
        if any(map(shutil.which, toolchain.programs.split())):
            for path in _places(toolchain.caches):
                with suppress(OSError):  # a read-only home folder
                    path.mkdir(parents=True, exist_ok=True)


def _toolchains(root: Path) -> list[_Toolchain]:
    """Those with a manifest in or near the root. A project that has none yet may choose any."""
    folders = [root, *(path for path in root.glob("[!.]*/") if path.name != "node_modules")]
    found = [
        toolchain
        for toolchain in _TOOLCHAINS
        if _existing(folder / name for folder in folders for name in toolchain.markers.split())
    ]
    return found or list(_TOOLCHAINS)


def _places(names: str) -> Iterator[Path]:
    home, variable = Path.home(), os.environ.get
    bases = {
        "~": home,
        "CACHE": platformdirs.user_cache_path(),
        "DATA": home / "Library" if sys.platform == "darwin" else platformdirs.user_data_path(),
        "CARGO": variable("CARGO_HOME") or home / ".cargo",
        "GO": variable("GOPATH", "").partition(os.pathsep)[0] or home / "go",
        "CLAUDE": variable("CLAUDE_CONFIG_DIR") or home / ".claude",
        "CODEX": variable("CODEX_HOME") or home / ".codex",
    }
    for entry in names.split():
        name, _, usual = entry.rpartition("=")
        base, _, rest = usual.partition("/")
        yield Path(variable(name) or Path(bases[base], rest))


def _settings_with_keys(*folders: Path) -> Iterator[Path]:
    for local in (folder / ".claude/settings.local.json" for folder in folders):
        with suppress(OSError):
            if any(name.encode() in local.read_bytes() for name in _ALWAYS_SECRET):
                yield local


def _existing(paths: Iterable[Path]) -> list[Path]:
    return [path.resolve() for path in dict.fromkeys(paths) if os.access(path, os.F_OK)]
