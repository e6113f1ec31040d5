"""Replays jobs on the scheduler that servers use, and reports how they fared."""
