"""Stores the code and inputs that users upload."""

import time
from typing import IO

from rota.control.access import Caller
from rota.snapshot.archive import CodeArchive
from rota.store.stores import Stores
from rota.wire import CodeInfo


def store_code(stores: Stores, caller: Caller, upload: IO[bytes], *, filtered: bool) -> CodeInfo:
    archive = CodeArchive(upload, filtered=filtered)
    with stores.trees.staging() as staging:
        entries = archive.entries(staging.keep)
        digest = stores.trees.add(staging, entries, caller.name, time.time())
    with stores.database.write() as connection:
        caller.did(connection, "code.upload", digest)
    return CodeInfo(digest=digest, files=sum(e.is_file for e in entries), size=sum(e.size for e in entries))
