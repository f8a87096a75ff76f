#!/bin/sh
# Installs Ralph for this user, or removes it. Needs no root and is safe to repeat.
set -eu

source_dir=$(CDPATH='' cd -- "$(dirname -- "$0")" && pwd)
env_dir=$HOME/.local/share/ralph-supervisor
bin_dir=$HOME/.local/bin
kept=.before-supervisor # added to the name of another tool's command that we replace

usage() {
    cat <<END
Usage: ./install.sh [install] [--demo] [--force]
       ./uninstall.sh [-y]

Installs Ralph in $env_dir, with links in $bin_dir.

  --demo         Then run \`ralph demo\`, which needs no account.
  --force        Replace another tool's commands of the same names. Uninstalling puts them back.
  -y, --yes      Uninstall without asking. Projects are never touched.
  --find-python  Only print the Python that would be used. Set PYTHON to choose one.
  -h, --help     Show this help.
END
}

fail() {
    printf 'install.sh: %s\n' "$*" >&2
    exit 1
}

has() { command -v "$1" >/dev/null; }
exists() { [ -e "$1" ] || [ -L "$1" ]; }
is_ours() { [ "$(readlink "$bin_dir/$1")" = "$env_dir/bin/$1" ]; }
is_anothers() { exists "$bin_dir/$1" && ! is_ours "$1"; }

agrees() {
    printf '%s [y/N] ' "$1"
    read -r answer || :
    case $answer in [Yy] | [Yy][Ee][Ss]) return 0 ;; *) return 1 ;; esac
}

commands() {
    sed -n '/^\[project.scripts\]/,/^$/s/ = .*//p' "$source_dir/pyproject.toml"
}

find_python() {
    if [ -n "${PYTHON:-}" ]; then
        set -- "$PYTHON"
    else
        set -- python3 python3.15 python3.14 python3.13 python3.12 python3.11 /usr/bin/python3
    fi
    for python; do
        "$python" -I -c 'import ensurepip, sqlite3, sys
assert sys.version_info >= (3, 11)
print(sys.executable)' 2>/dev/null && return
    done
    fail "found no Python 3.11 or later with venv (tried $*). Install one (Debian and Ubuntu:" \
        "apt install python3-venv; macOS: brew install python), or set PYTHON to its path."
}

get_leave_to_replace() {
    others=$(for name in $(commands); do if is_anothers "$name"; then printf ' %s' "$name"; fi; done)
    if [ -z "$others" ] || $force; then return; fi
    problem="$bin_dir holds another tool's commands:$others."
    if [ -t 0 ] && agrees "$problem Replace them, keeping copies?"; then return; fi
    fail "$problem Nothing was changed. Use --force to replace them, keeping copies."
}

build_environment() {
    echo "Installing Ralph in $env_dir ..."
    if ! "$env_dir/bin/python" -I -m pip --version >/dev/null 2>&1; then
        trap 'rm -rf "$env_dir"' EXIT # a first install that fails leaves nothing half made
        trap 'exit 130' INT TERM HUP
        "$1" -I -m venv --clear "$env_dir"
    fi
    (cd "$source_dir" && PIP_USER=0 "$env_dir/bin/python" -I -m pip install --quiet \
        --disable-pip-version-check '.[documents,notify]') ||
        fail "pip could not install Ralph; its reason is above. Put that right and try again."
    trap - EXIT INT TERM HUP
}

link_command() {
    link=$bin_dir/$1
    if is_anothers "$1"; then
        if exists "$link$kept"; then mv "$link$kept" "$link$kept.$(date +%s)"; fi
        mv "$link" "$link$kept"
        echo "Kept the other tool's $1 as $link$kept"
    fi
    exists "$link" || ln -s "$env_dir/bin/$1" "$link"
}

advise() {
    case :$PATH: in
    *:"$bin_dir":* | *:"$bin_dir"/:*)
        found=$(command -v ralph)
        [ "$(readlink "$found")" = "$env_dir/bin/ralph" ] ||
            echo "Warning: $found comes first on PATH. Put $bin_dir before it."
        ;;
    *)
        echo "Warning: $bin_dir is not on PATH. Add this line to your shell's profile:"
        echo "  export PATH=\"\$HOME/.local/bin:\$PATH\""
        ;;
    esac
    has claude || echo "Real runs need Claude Code: npm install -g @anthropic-ai/claude-code"
}

install() {
    has git || fail "git is not installed, and Ralph needs it. Install git and try again."
    python=$(find_python)
    get_leave_to_replace
    mkdir -p "$bin_dir"
    build_environment "$python"
    for name in $(commands); do link_command "$name"; done
    echo "Installed: $(commands | xargs)"
    trap advise EXIT # last, where it is seen, and however the demo ends
    if $demo; then "$bin_dir/ralph" demo; fi
}

# One path a line. The checkouts are left to `ralph clean`, which knows which hold work.
installed_paths() {
    for name in $(commands); do if is_ours "$name"; then echo "$bin_dir/$name"; fi; done
    for path in "$env_dir" "$state_dir/projects" "$state_dir/quota"; do
        if exists "$path"; then echo "$path"; fi
    done
}

clean() {
    "$env_dir/bin/python" -I -m ralph_supervisor clean "$@" ||
        echo "Ralph could not see to its checkouts, so they stay. Look in ~/.local/state/ralph." >&2
}

uninstall() {
    state_dir=$("$env_dir/bin/python" -I -c 'import platformdirs
print(platformdirs.user_state_path("ralph"))' 2>/dev/null) || state_dir=$env_dir
    paths=$(installed_paths)
    if [ -z "$paths" ]; then echo "Ralph is not installed." && return; fi
    printf 'This removes:\n%s\n' "$(printf '%s\n' "$paths" | sed 's/^/  /')"
    echo "and the agent's checkouts, apart from those in use or with unfinished work:"
    clean --dry-run
    if ! $yes && ! agrees "Go on?"; then echo "Nothing was removed." && return; fi
    clean >/dev/null
    printf '%s\n' "$paths" | while IFS= read -r path; do rm -rf "$path"; done
    rmdir "$state_dir/checkouts" "$state_dir/copies" "$state_dir" 2>/dev/null || :
    for name in $(commands); do
        if exists "$bin_dir/$name$kept" && ! exists "$bin_dir/$name"; then
            mv "$bin_dir/$name$kept" "$bin_dir/$name"
            echo "Put back the other tool's $name."
        fi
    done
    echo "Ralph is removed. Your projects are as they were."
}

action=install demo=false force=false yes=false
for argument; do
    case $argument in
    install | uninstall) action=$argument ;;
    --demo) demo=true ;;
    --force) force=true ;;
    -y | --yes) yes=true ;;
    --find-python) action=find_python ;;
    -h | --help) usage && exit ;;
    *) fail "unknown argument: $argument. See --help." ;;
    esac
done
$action
