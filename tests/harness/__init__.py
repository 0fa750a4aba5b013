"""Drives real, pinned coding agents against a scripted model. Start at `host.Host`."""
