"""Hosts that run a command for each event.

The command is `relay.py`, which passes the event to `server`. There the host's `HookAdapter`
translates it into the common events, and their reply into the host's answer.
"""
