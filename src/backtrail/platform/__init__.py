"""Every platform call: sockets, locks, file identity and replacement, the watcher."""
