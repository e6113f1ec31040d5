"""The server process: its settings, and the one place that wires the parts together."""
