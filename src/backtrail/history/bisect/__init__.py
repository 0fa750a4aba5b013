"""Finds the turn that broke a check."""
