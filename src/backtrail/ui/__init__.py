"""The interfaces: the command line, the terminal browser, the hosts' menus and the MCP server.

Each turns what the user does into calls of `api` or the `Keeper`, and lays out what comes back.
They hold no rule and no state of their own, so an interruption leaves only what those calls do.
What they say alike is worded once: plans in `text.plans`, and upkeep in `ui.upkeep`.
"""
