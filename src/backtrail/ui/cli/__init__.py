"""The `backtrail` command, in click.

The launcher forwards a command line to the workspace's service, where `main.serve` runs it and
`terminal.Terminal` relays its input and output. A command that needs the client's own process says
so first, and is then run there. `commands` lists them, and imports each only when it is used.
"""
