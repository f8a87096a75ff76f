"""Desktop notices and Apprise, kept where they cannot hold up the run."""
