"""Reads and prepares the copy of the database that a backup holds."""
