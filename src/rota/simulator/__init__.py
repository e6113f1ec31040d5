"""Replays jobs on the scheduler that servers use, and says how they fared."""
