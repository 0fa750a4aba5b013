"""Looks after the store as a whole: workspaces, settings, retention, collection and verification.

`keeper` declares the operations. A collection drops what `retention` and `copies` do not keep and,
over budget, what `thinning`, `data_shares` and `budget` choose. Then `mark` finds the objects still
needed, and `sweep` and `rebasing` delete the others. `recovery` makes a deleted project again.

All of it works in short transactions beside running captures. An interruption leaves some of the
unwanted history or content in place, and running the operation again finishes it.
"""
