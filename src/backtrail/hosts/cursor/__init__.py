"""Cursor, which runs the hooks that are installed for Claude Code."""
