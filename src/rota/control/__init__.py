"""What users can do, and the loops that make it so."""
