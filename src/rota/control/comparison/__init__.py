"""Shows what differs between jobs, and nothing that the caller could not read in each of them."""
