"""The loop, and one task's life within it."""
