"""The log, diffs, blame, export and bisect."""
