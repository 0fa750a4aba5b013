"""Looks after the store as a whole: workspaces, settings, retention, collection and verification.

`keeper` declares the operations. A collection drops the entries that `retention` and `budget` do
not keep, then `mark` finds the objects still needed and `sweep` deletes the others.

All of it works in short transactions beside running captures. An interruption leaves some of the
unwanted history or content in place, and running the operation again finishes it.
"""
