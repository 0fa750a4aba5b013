"""Looking after the store: status, retention, collection, purging and verification."""
