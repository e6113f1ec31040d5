"""Turns a job and the settings into manifests. Nothing here calls a cluster."""
