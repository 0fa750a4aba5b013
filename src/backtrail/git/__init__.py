"""Git's repositories, ignore rules, merges and patch format.

The repository's own git answers every question about it (`program`, `repository`, `commits`). Each
answer is kept with the stamps of the files that it came from (`answers`), so git is started only
when one of them has changed. A read takes no lock and writes nothing in `.git`.

`state` reads all that a turn can change. `plan` decides from such states what goes back, and
`apply` has git write it; an interrupted update is finished by applying it again. `copies` keeps the
files of `.git` in the store, from which `questions` borrows pruned objects and `rebuild` makes a
deleted repository again.

Ignore patterns (`ignore`), merges (`merge`) and patches (`patches`, `hunks`) need no repository.
"""
