"""Who a token stands for. Asking the database would cost as much as the rest of a small request."""

import hmac
import time
from dataclasses import replace

from starlette.concurrency import run_in_threadpool

from rota.control.access import Caller, hash_of, identify
from rota.control.engine import Engine

_MOST_KNOWN = 1000


class Callers:
    def __init__(self, engine: Engine, owners_token: str) -> None:
        self._engine, self._owners_credential = engine, hash_of(owners_token)
        self._known: dict[str, tuple[int, Caller]] = {}

    async def identify(self, credential: str, address: str) -> Caller:
        if hmac.compare_digest(credential, self._owners_credential):
            owner = self._engine.options.owner
            return Caller(owner, address, is_admin=True, is_owner=True, credential=credential)
        database = self._engine.stores.database
        changes = database.changes_to_people
        as_of, caller = self._known.get(credential, (None, None))
        if as_of == changes and caller and caller.valid_until > time.time():
            return replace(caller, address=address)
        caller = await run_in_threadpool(self._look_up, credential, address)
        # Another replica's changes are not counted here.
        if not database.is_shared:
            if len(self._known) >= _MOST_KNOWN:
                self._known.clear()
            self._known[credential] = changes, caller
        return caller

    def _look_up(self, credential: str, address: str) -> Caller:
        with self._engine.stores.database.read() as connection:
            return identify(connection, credential, self._engine.options.owner, address)
