"""What the personal server's tasks inherit from the process that submits them."""

import os

from rota.wire import UMASK_VARIABLE


def inheritance() -> dict[str, str]:
    """JSON cannot carry a variable that is not UTF-8."""
    umask = os.umask(0o077)  # The only way to read it is to set it.
    os.umask(umask)
    variables = {**os.environ, UMASK_VARIABLE: f"{umask:03o}"}
    return {
        name: value
        for name, value in variables.items()
        if name and (name + value).encode(errors="replace").decode() == name + value
    }
