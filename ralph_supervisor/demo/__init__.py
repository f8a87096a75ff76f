"""A run in half a minute: a scripted agent, and everything else real."""
