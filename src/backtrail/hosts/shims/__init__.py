"""The JavaScript that pi, DSH and OpenCode load, and the Python that answers it."""
