"""Reads points out of what tasks print and write, and joins them into curves."""
