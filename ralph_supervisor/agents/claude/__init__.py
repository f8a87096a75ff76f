"""Claude Code: its command line, its stream, its login and its permission rules."""
