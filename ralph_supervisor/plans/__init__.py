"""Markdown checklists and prd.json behind one interface."""
