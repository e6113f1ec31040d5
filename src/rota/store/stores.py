"""The stores of one server, together."""

from dataclasses import dataclass
from pathlib import Path

from rota.store.database import Database
from rota.store.storage import Storage
from rota.store.trees import TreeStore
from rota.store.vault import Vault


@dataclass(frozen=True)
class Stores:
    database: Database
    storage: Storage
    trees: TreeStore
    vault: Vault
    scratch: Path
    """This replica's own. It is emptied when the server starts."""
