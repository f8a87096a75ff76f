"""prd.json."""
