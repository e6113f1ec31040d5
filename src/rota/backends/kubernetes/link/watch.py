"""List and watch: one list, then only what changes, for as long as the server lives."""

import asyncio
import json
import logging
from collections.abc import Callable

from pydantic_core import from_json

from rota.backends.kubernetes.link.api import Api, Rejected, failure, unreachable
from rota.backends.kubernetes.settings import Manifest
from rota.errors import Unavailable

_log = logging.getLogger(__name__)

_PAGE = "500"
_SECONDS = 120
"""A stream can stall without a word, so each is asked to end by itself, and is given up on soon after."""
_LONGEST_PAUSE = 3.0
_GONE = 410


class Watch:
    def __init__(
        self,
        api: Api,
        path: str,
        see: Callable[[str, Manifest | None], None],
        on_trouble: Callable[[], None],
        **query: str,
    ) -> None:
        """`see` gets a uid and its object, then None once that is gone."""
        self.trouble = "Kubernetes has not answered yet"
        """Empty while what `see` has been told is up to date."""
        self._api, self._path, self._query = api, path, query
        self._see, self._on_trouble = see, on_trouble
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
                    self._set_trouble(str(error))
                pause = min(pause * 2 + 0.1, _LONGEST_PAUSE)
            except Exception:
                _log.exception("cannot watch %s; listing it again", self._path)
                self._version, pause = "", _LONGEST_PAUSE
            await asyncio.sleep(pause)

    async def _list(self) -> None:
        listed: set[str] = set()
        following = ""
        while True:
            page = await self._api.call(
                "GET", self._path, limit=_PAGE, **self._query, **{"continue": following}
            )
            listed.update(map(self._tell, page["items"]))
            if not (following := page["metadata"].get("continue")):
                break
        for uid in self._known - listed:
            self._forget(uid)
        self._version = page["metadata"]["resourceVersion"]

    async def _follow(self) -> None:
        query = {
            "watch": "true",
            "allowWatchBookmarks": "true",
            "timeoutSeconds": str(_SECONDS),
            **self._query,
        }
        async with self._api.stream(
            self._path, _SECONDS + 15, resourceVersion=self._version, **query
        ) as lines:
            self._set_trouble("")
            async for line in lines:
                try:
                    event = from_json(line)
                except ValueError as error:
                    raise unreachable(error) from None
                kind, item = event["type"], event["object"]
                if kind == "ERROR":
                    raise failure(item.get("code", 500), json.dumps(item).encode())
                if kind != "BOOKMARK":
                    uid = self._tell(item)
                    if kind == "DELETED":
                        self._forget(uid)
                self._version = item["metadata"]["resourceVersion"]

    def _tell(self, item: Manifest) -> str:
        item["metadata"].pop("managedFields", None)
        uid: str = item["metadata"]["uid"]
        self._known.add(uid)
        self._see(uid, item)
        return uid

    def _forget(self, uid: str) -> None:
        self._known.discard(uid)
        self._see(uid, None)

    def _set_trouble(self, trouble: str) -> None:
        if trouble != self.trouble:
            _log.log(
                logging.WARNING if trouble else logging.INFO,
                "watching %s: %s",
                self._path,
                trouble or "in step",
            )
            self.trouble = trouble
            self._on_trouble()
