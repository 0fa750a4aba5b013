"""Answers questions about the past: log, diff, blame, export and bisect.

`History` and `Lookups` run in the engine, and each call is short. Long work runs in the caller's
process and fetches objects through a `Reader`, so that it never holds up the agent. Nothing here
changes the workspace, so an interruption leaves nothing to repair.
"""
