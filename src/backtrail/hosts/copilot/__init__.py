"""GitHub Copilot CLI."""

WARNING = b'{"type": "progress", "message": "%s"}\n'
"""The launcher's answer when a hook has failed. It loads this file alone, so import nothing."""
