"""Turns a folder into a snapshot, and keeps copies of its data.

`coverage` gives each name a verdict. `scanner` compares folders with the stat `cache`, and `reader`
stores the source that changed. Data enters a tree as a fingerprint only: `data` copies it within a
budget, and `held` keeps the rest open during a step. `named` looks at paths that no tree holds.

Nothing here writes in the workspace. An interruption leaves only objects that nothing refers to.
"""
