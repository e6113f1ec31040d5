"""From a job and the settings to manifests. Nothing here talks to a cluster."""
