"""Git's repositories, ignore rules, merges and patch format.

The repository's own git answers every question about it (`program`, `repository`, `commits`). Each
answer is kept with the stamps of the files that it came from (`answers`), so git is started only
when one of them has changed. A read takes no lock and writes nothing in `.git`, so an interruption
leaves nothing behind.

Ignore patterns (`ignore`), merges (`merge`) and patches (`patches`, `headers`) need no repository.
"""
