"""Marks the first released schema. No database is older, and a new one is created from `tables`."""

revision = "0001"
down_revision = None
