"""A job's one tree of code, from the folders that it and its roles name."""

import time
from collections.abc import Mapping

from rota.errors import TooLarge
from rota.snapshot.tree import MAX_CODE_BYTES, MAX_CODE_FILES, Entry
from rota.spec.models import NativeSpec
from rota.store.stores import Stores
from rota.text import format_bytes


def tree_for(stores: Stores, owner: str, spec: NativeSpec, digests: Mapping[str, str | None]) -> str | None:
    """`digests` go by each `code` as it is written. The owner must have stored those of roles."""
    if not spec.role_code:
        return None if spec.code is None else digests[spec.code]
    entries = [Entry(role, "folder") for role in spec.role_code]
    for role, path in spec.role_code.items():
        entries += [
            each._replace(path=f"{role}/{each.path}") for each in stores.trees.entries(str(digests[path]))
        ]
        if len(entries) > MAX_CODE_FILES or sum(each.size for each in entries) > MAX_CODE_BYTES:
            limit = f"{MAX_CODE_FILES:,} files or {format_bytes(MAX_CODE_BYTES)}"
            raise TooLarge(
                f"the code of the roles of {spec.name} is more than {limit} together; leave data out"
            )
    with stores.trees.staging() as staging:
        return stores.trees.add(staging, entries, owner, time.time())
