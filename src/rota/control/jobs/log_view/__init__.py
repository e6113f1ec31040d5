"""Shows and searches logs as a terminal would show them, from any place, with no index."""
