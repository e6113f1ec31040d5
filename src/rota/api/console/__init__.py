"""Serves the web console, which is built into `built`."""
