"""Holds the waiting jobs in order, and what each queue and user has used."""
