"""Reads what was said in a conversation from the host's transcript, and gives it to memory.

Each host's folder has a `reader`, which turns the host's records into memory's items. `follower`
reads what a running session has added, and `importer` reads whole transcripts. Every item has the
host's own id as its key, so after an interruption the same part is simply read again.
"""
