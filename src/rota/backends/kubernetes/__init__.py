"""Runs tasks on Kubernetes. `render` makes manifests, `client` calls the cluster, and `drivers` run pods."""
