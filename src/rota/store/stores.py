import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from rota.store.db.database import Database
from rota.store.files.storage import Storage
from rota.store.files.trees import TreeStore
from rota.store.vault import Vault
from rota.wire import Check


@dataclass(frozen=True)
class Stores:
    database: Database
    storage: Storage
    trees: TreeStore
    vault: Vault
    scratch: Path
    """This folder is the replica's own, and is emptied when the server starts."""
    examine_home: Callable[[], list[Check]] = list
    """The function checks what only the server's process knows of: its folder, key file and Python."""
    gc_is_due: threading.Event = field(default_factory=threading.Event)

    def wake(self) -> None:
        """Triggers garbage collection. Call it after the commit that released a tree."""
        self.gc_is_due.set()
