"""One background process per workspace, and the ways to reach it."""
