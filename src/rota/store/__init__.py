"""Everything that lasts: the database, logs, and files stored by content."""
