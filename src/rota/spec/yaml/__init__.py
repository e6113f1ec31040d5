"""Reads YAML and JSON text, and reports problems by line."""
