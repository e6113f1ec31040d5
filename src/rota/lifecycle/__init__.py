"""Only this package decides state. It does no I/O: facts and requests go in, states and events come out."""
