"""The coding agents that Backtrail works in. Each one only translates into `events`."""
