"""The causes that the core reports, with their wording and hints: one module for each package."""
