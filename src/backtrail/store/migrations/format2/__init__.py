"""The steps from format 1, which version 0.1 wrote, to format 2."""
