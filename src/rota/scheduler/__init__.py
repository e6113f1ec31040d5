"""Decides who starts, where, and why the others wait. Pure."""
