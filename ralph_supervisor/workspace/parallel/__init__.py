"""The worktrees of --parallel and --worktree, and merging their work."""
