#!/bin/sh
# Forwards to Ralph: ralph.sh [--tool claude|amp|codex] [ITERATIONS], and any flag of `ralph`.
PATH="$PATH:$HOME/.local/bin" # Scheduled jobs often lack it.
if ralph config 2>/dev/null | grep -q '^MAX_ITERATIONS  *default'; then
  export MAX_ITERATIONS=10
fi
exec ralph "$@"
