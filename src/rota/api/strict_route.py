"""Refuses the unknown and repeated keys that FastAPI would ignore, so that a typo is never silent."""

import json
from collections import Counter
from collections.abc import Callable, Collection, Coroutine, Iterable, Iterator
from functools import cached_property
from typing import Any, get_args, get_origin

from fastapi import Request, Response
from fastapi.dependencies.models import Dependant
from fastapi.routing import APIRoute

from rota.errors import InvalidInput
from rota.text import quote, suggest


class StrictRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_strictly(request: Request) -> Response:
            request = _Request(request.scope, request.receive)
            request.keys_of_body = self._keys_of_body
            if request.scope["query_string"]:
                self._check_query(request)
            return await handle(request)

        return handle_strictly

    @cached_property
    def _takes_many(self) -> dict[str, bool]:
        """Returns, for each query parameter, whether it may be repeated."""
        return dict(_query_of(self.dependant))

    @cached_property
    def _keys_of_body(self) -> list[str] | None:
        """Returns the body's keys, or None if the body is a model, which checks its own."""
        fields = self.dependant.body_params
        is_loose = len(fields) > 1 or any(getattr(field.field_info, "embed", False) for field in fields)
        return [field.alias for field in fields] if is_loose else None

    def _check_query(self, request: Request) -> None:
        given = request.query_params
        _require_known(given, self._takes_many, "query parameter")
        for name in given:
            if not self._takes_many[name] and len(given.getlist(name)) > 1:
                raise InvalidInput(f"the query parameter {quote(name)} takes one value; keep one of them")


class _Request(Request):
    keys_of_body: list[str] | None

    async def json(self) -> Any:
        body = json.loads(await self.body(), object_pairs_hook=_mapping)
        if self.keys_of_body is not None and isinstance(body, dict):
            _require_known(body, self.keys_of_body, "key")
        return body


def _query_of(dependant: Dependant) -> Iterator[tuple[str, bool]]:
    for field in dependant.query_params:
        # A model's fields are the parameters.
        fields = getattr(field.field_info.annotation, "model_fields", {field.alias: field.field_info})
        for name, info in fields.items():
            kinds = (info.annotation, *get_args(info.annotation))
            yield name, any(get_origin(kind) is list for kind in kinds)
    for each in dependant.dependencies:
        yield from _query_of(each)


def _require_known(given: Iterable[str], known: Collection[str], noun: str) -> None:
    for name in given:
        if name not in known:
            raise InvalidInput(f"unknown {noun} {quote(name)}; {suggest(name, known, f'{noun}s')}")


def _mapping(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(mapping := dict(pairs)) < len(pairs):
        ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise InvalidInput(f"duplicate key {quote(key)}; keep one of them")
    return mapping
