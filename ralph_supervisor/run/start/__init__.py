"""All that comes before the first call: refusals, recovery and the opening lines."""
