#!/bin/sh
# Forwards to Ralph: ralph.sh [--tool claude|amp|codex] [ITERATIONS], and any flag of `ralph`.
export MAX_ITERATIONS="${MAX_ITERATIONS:-10}"
PATH="$PATH:$HOME/.local/bin" # Scheduled jobs often lack it.
exec ralph "$@"
