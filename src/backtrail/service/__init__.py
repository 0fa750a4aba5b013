"""One background process per workspace, and the ways to reach it.

`client` starts `backtrail.daemon` when no socket answers. `server` gives each connection a thread,
`background` works between requests, and `wire` names the frames. A service exits when it is idle,
or when its installation, store, socket or workspace has been replaced.

It holds nothing that the store lacks. If it is killed, a request in flight fails with an error
that says to try again, and the next request starts a new service.
"""
