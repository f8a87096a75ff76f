"""Carrying out a verdict: reviewing, landing, accepting, sending back and parking."""
