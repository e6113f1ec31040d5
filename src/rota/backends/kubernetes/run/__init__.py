"""Takes each pod from its creation to its deletion."""
