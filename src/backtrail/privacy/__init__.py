"""Private content, redaction and purging."""
