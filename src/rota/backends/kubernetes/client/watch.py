"""Lists one kind of object once, and then watches it for changes for as long as the server lives."""

import asyncio
import json
import logging
from collections.abc import Callable

from pydantic_core import from_json

from rota.backends.kubernetes.client.api import Api, Rejected, failure, unreachable
from rota.backends.kubernetes.settings import Manifest
from rota.errors import Unavailable

_log = logging.getLogger(__name__)

_PAGE = "500"
_SECONDS = 120
"""A watch can stall silently, so each is asked to end after this time, and is abandoned soon after."""
_MAX_BACKOFF = 3.0
_GONE = 410


class Watch:
    def __init__(
        self,
        api: Api,
        path: str,
        observe: Callable[[str, Manifest | None], None],
        on_error: Callable[[], None],
        **query: str,
    ) -> None:
        """The `observe` callback gets a uid and its object, and then None once the object is gone."""
        self.error = "Kubernetes has not answered yet"
        """The error is empty while the watch is up to date."""
        self._api, self._path, self._query = api, path, query
        self._observe, self._on_error = observe, on_error
        self._known: set[str] = set()
        self._version = ""

    async def run(self) -> None:
        pause = 0.0
        while True:
            try:
                if not self._version:
                    await self._list()
                await self._follow()
                pause = 0.1
            except Unavailable as error:
                if isinstance(error, Rejected) and error.http_status == _GONE:
                    self._version = ""
                else:
                    self._set_error(str(error))
                pause = min(pause * 2 + 0.1, _MAX_BACKOFF)
            except Exception:
                _log.exception("cannot watch %s; listing it again", self._path)
                self._version, pause = "", _MAX_BACKOFF
            await asyncio.sleep(pause)

    async def _list(self) -> None:
        listed: set[str] = set()
        following = ""
        while True:
            query = {**self._query, "limit": _PAGE, "continue": following}
            page = await self._api.call("GET", self._path, **query)
            listed.update(map(self._deliver, page["items"]))
            if not (following := page["metadata"].get("continue")):
                break
        for uid in self._known - listed:
            self._forget(uid)
        self._version = page["metadata"]["resourceVersion"]

    async def _follow(self) -> None:
        query = self._query | {"watch": "true", "allowWatchBookmarks": "true"}
        query |= {"timeoutSeconds": str(_SECONDS), "resourceVersion": self._version}
        async with self._api.stream(self._path, _SECONDS + 15, **query) as lines:
            self._set_error("")
            async for line in lines:
                try:
                    event = from_json(line)
                except ValueError as error:
                    raise unreachable(error) from None
                kind, item = event["type"], event["object"]
                if kind == "ERROR":
                    raise failure(item.get("code", 500), json.dumps(item).encode())
                if kind != "BOOKMARK":
                    uid = self._deliver(item)
                    if kind == "DELETED":
                        self._forget(uid)
                self._version = item["metadata"]["resourceVersion"]

    def _deliver(self, item: Manifest) -> str:
        item["metadata"].pop("managedFields", None)
        uid: str = item["metadata"]["uid"]
        self._known.add(uid)
        self._observe(uid, item)
        return uid

    def _forget(self, uid: str) -> None:
        self._known.discard(uid)
        self._observe(uid, None)

    def _set_error(self, error: str) -> None:
        if error != self.error:
            level = logging.WARNING if error else logging.INFO
            _log.log(level, "watching %s: %s", self._path, error or "up to date")
            self.error = error
            self._on_error()
