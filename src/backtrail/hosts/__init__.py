"""The coding agents that Backtrail works in.

Each host has a folder with its adapter and its installer. A host's reports arrive through `hooks`
or `plugins`, where its adapter translates them into `events`; `dispatcher` carries those out on a
workspace. Only `registry` and a host's own folder name a host.

A fault here never stops the agent: the turn goes on, and the user is told that it is unprotected.
If an event is lost, the session's next turn closes what was left open.
"""
