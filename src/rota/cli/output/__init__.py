"""Prints tables, logs and projects for a terminal."""
