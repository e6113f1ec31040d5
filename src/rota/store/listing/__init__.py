"""Lists and counts of jobs, in a time that does not grow with history where that can be had."""
