"""Decides a federated job's state. Its coordinator gives orders, and each site reports its progress."""
