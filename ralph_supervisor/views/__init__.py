"""The status, the report and the files under .ralph/, all derived from the store."""
