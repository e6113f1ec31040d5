"""Shows a reviewer what an approval would cover."""
