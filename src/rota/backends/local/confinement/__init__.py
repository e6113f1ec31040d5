"""Confines the tasks of other sites' jobs. docs/confinement.md says what they can then reach."""
