"""Every system call, behind a face that says nothing of descriptors or error numbers.

Files of a workspace are reached through a `FolderHandle` (folders.py), which never follows a link.
stamps.py says whether a file changed, identity.py whether it is the same file, and failures.py what
an `OSError` means. The other modules have one job each: sockets, locks, processes, the watcher.
Each holds what all systems share, and takes the rest from `posix` or `windows`.

Nothing here keeps state on disk. An interruption can leave a temporary file, which its caller names
and removes.
"""
