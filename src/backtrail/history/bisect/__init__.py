"""Finds the turn that broke a check.

`search` chooses the states to try. `sandbox` sets a scratch copy of the workspace to each, and
`dependencies` adds what snapshots lack. A kill leaves the copy, which collection later removes.
"""
