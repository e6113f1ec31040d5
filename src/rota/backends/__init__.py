"""Runs tasks. A backend starts and stops them and reports facts, but decides no state."""
