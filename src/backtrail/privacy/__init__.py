"""Keeps secrets from models, exports and memory. docs/privacy.md gives the rules for users.

Capture reports each file that it stores to `private_paths.Privacy`, which notes the private ones.
`index` lists the versions of them that hold secrets, `settings_files` and `values` read the
secrets out, and `masker` finds them in any text. `redaction` adds what is known by its shape
(`key_formats`) or by the words around it (`labels`). Text is masked before it is stored and again
when it is read, since a secret may become known only later.

A file is noted before its snapshot goes on record, so an interruption can leave a path private
that history does not have, but never the reverse. Purging is in `upkeep`, above memory and the
collector, which it needs.
"""
