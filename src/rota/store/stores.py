"""The stores of one server, together."""

from dataclasses import dataclass

from rota.store.database import Database
from rota.store.layout import Layout
from rota.store.trees import TreeStore
from rota.store.vault import Vault


@dataclass(frozen=True)
class Stores:
    database: Database
    layout: Layout
    trees: TreeStore
    vault: Vault
