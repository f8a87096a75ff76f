"""Getting from an idea, a document or another tool's project to one that runs."""
