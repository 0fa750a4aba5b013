"""Turns, steps and attribution."""
