"""The one place that decides state: facts and requests go in, states and events come out. Pure."""
