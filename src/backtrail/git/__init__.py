"""Git's repositories, ignore rules, merges and patch format."""
