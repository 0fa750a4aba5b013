"""Turns that span several workspaces.

A session keeps its turns and memory in the workspace where it began. A step that works in another
is recorded there too, as a part of the same turn. A rewind is divided among the workspaces that
have parts, and their plans and results are joined. Each engine sees only its own share: this
package calls them one at a time, and holds no lock of one while it waits for another.

Each share has its own journal. An interruption between two leaves some of them undone, and the
same command then finds the rest.
"""
