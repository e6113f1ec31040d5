"""Starts the server process: reads its settings, locks its home and wires its parts together."""
