"""Git itself: running it, and its trees, index and files. Nothing here knows of tasks."""
