"""The interfaces for people."""
