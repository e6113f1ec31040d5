"""The stores of one server, together."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from rota.store.database import Database
from rota.store.storage import Storage
from rota.store.trees import TreeStore
from rota.store.vault import Vault
from rota.wire import Check


@dataclass(frozen=True)
class Stores:
    database: Database
    storage: Storage
    trees: TreeStore
    vault: Vault
    scratch: Path
    """This replica's own. It is emptied when the server starts."""
    examine_home: Callable[[], list[Check]] = list
    """Checks what only the server's own process knows of: its folder, its key's file and its Python."""
    sweep_is_due: threading.Event = field(default_factory=threading.Event)

    def wake(self) -> None:
        """Has the janitor look for unused trees. Call it after the commit that let go of one."""
        self.sweep_is_due.set()
