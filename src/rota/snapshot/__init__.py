"""Folders as content: what a snapshot holds, what it leaves out, and how it travels."""
