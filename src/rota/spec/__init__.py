"""Job files: reading, validation and references. Pure."""
