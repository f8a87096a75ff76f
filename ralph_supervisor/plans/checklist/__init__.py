"""Markdown checklists."""
