"""Carries out the core's effects, and feeds it the events that come of them."""
