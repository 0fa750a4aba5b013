"""The timeline browser."""
