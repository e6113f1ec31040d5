"""Decides which running jobs are stopped: `rules` says which may be, and `victims` picks among them."""
