"""Turns a folder into a snapshot: what is covered, what changed, and reading it."""
