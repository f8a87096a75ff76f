"""The project's git tree, and the processes that work in it."""
