"""Undo and memory for coding agents."""
