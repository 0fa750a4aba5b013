"""Installed plugins start `backtrail.hosts.shims.gateway` by that name."""
