"""Sends a task its files, and saves those that it writes."""
