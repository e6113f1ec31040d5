"""Serves the HTTP API. Routes only parse requests, and call `control` for the work."""
