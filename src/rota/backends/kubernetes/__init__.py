"""Tasks as plain pods. `plan` is pure, `link` talks to the cluster, and `run` and `objects` drive."""
