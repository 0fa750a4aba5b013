"""What a command line may do to files. It reads the line and the disk, and never runs anything.

`effects.effects_of` is the way in. `syntax` parses the line with tree-sitter, `bash` walks the
tree as a shell would, and `expansion` and `globs` turn words into paths. Each program that would
start becomes an `Invocation`, whose meaning is in `programs` (tables), `file_tools`,
`archives`, `find`, `git_commands`, `package_scripts`, `makefiles`, `quoted_paths` and `outputs`.
Those know no shell's syntax. All of them report to a `Collector`.

`powershell` (with its `_syntax`, `_values` and `cmdlets`) and `cmd` follow Windows' shells. They
start programs through the same `Commands` as bash, and `path_forms` reads each shell's paths.

One `WorkLimit` bounds the work on a line. Nothing is written, so an interruption leaves nothing.
"""
