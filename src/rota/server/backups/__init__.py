"""`rota admin backup` and `restore`. They run beside the server, on its settings."""

import sys


def warn(text: str) -> None:
    print(f"warning: {text}", file=sys.stderr)
