"""Divides a federated job among its sites as it is submitted. Nothing here talks to another site."""
