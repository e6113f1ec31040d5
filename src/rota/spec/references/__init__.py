"""Checks and fills in `${{ name }}` references."""
