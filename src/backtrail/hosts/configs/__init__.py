"""Edits a host's configuration files, keeping their comments and formatting."""
