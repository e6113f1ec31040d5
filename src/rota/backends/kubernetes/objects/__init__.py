"""Runs jobs that are a Kubernetes object, whose pods an operator makes."""
