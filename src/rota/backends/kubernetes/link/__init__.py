"""The connection to the cluster, and what is known of it."""
