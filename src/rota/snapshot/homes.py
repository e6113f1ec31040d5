"""Recognises any Rota home, since its keys must never be stored in a snapshot."""

import os

KEYS = ("token", "secret.key")


def is_a_home(folder: str | os.PathLike[str]) -> bool:
    def has(name: str) -> bool:
        return os.path.lexists(os.path.join(folder, name))

    return (has("rota.db") or (has("server.lock") and has("server.log"))) and any(map(has, KEYS))
