"""Changes that make the checks easier to pass."""
