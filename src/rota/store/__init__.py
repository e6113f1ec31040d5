"""Stores everything that lasts: the database, logs, and files by content."""
