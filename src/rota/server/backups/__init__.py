"""Implements `rota admin backup` and `restore`, which run beside the server and read its settings."""

import sys


def warn(text: str) -> None:
    print(f"warning: {text}", file=sys.stderr)
