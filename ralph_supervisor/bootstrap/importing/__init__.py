"""From documents and issue trackers to tasks."""
