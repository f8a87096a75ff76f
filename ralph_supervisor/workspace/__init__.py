"""The project's git tree: snapshots, commits, checkpoints and setting work aside."""
