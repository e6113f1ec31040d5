"""Controllers move on the jobs that are more than one gang of local tasks."""
