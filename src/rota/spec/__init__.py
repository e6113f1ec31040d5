"""Reads and validates job files, and fills in their references."""
