"""Generated requests with real names and awkward values mixed in, so that they get past the first check."""

import json
import math
from contextlib import suppress
from dataclasses import dataclass, replace
from urllib.parse import quote, unquote

from schemathesis.core import NotSet
from schemathesis.transport.serialization import Binary

from tests.api.fuzzing.samples import AWKWARD, BODIES


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    places: dict
    query: dict
    body: object = None
    as_member: bool = False

    @classmethod
    def of(cls, case):
        places = {name: unquote(str(value)) for name, value in case.path_parameters.items()}
        body = None if isinstance(case.body, NotSet) else case.body
        body = body.data if isinstance(body, Binary) else body
        return cls(case.operation.method.upper(), case.path, places, dict(case.query or {}), body)

    def on_the_wire(self):
        query = "&".join(
            f"{_escaped(name)}={_escaped(_briefly(each) if name == 'wait' else each)}"
            for name, value in self.query.items()
            for each in (value if isinstance(value, list) else [value])
        )
        target = self.path.format_map({name: _escaped(value) for name, value in self.places.items()})
        is_json = not (self.body is None or isinstance(self.body, bytes))
        return self.method, f"{target}?{query}", json.dumps(self.body, default=repr) if is_json else self.body


def plain(operation, route, world):
    """Each sample as it is, and the first for every kind of job."""
    given = {"path": {}, "query": {}}
    for each in route.get("parameters", ()):
        if each["required"]:
            given[each["in"]][each["name"]] = world.names[each["name"]][0]
    first = Request(operation.method.upper(), operation.path, given["path"], given["query"])
    requests = [replace(first, body=body) for body in _samples(route, world)]
    others = world.names["job"][1:] if "job" in first.places else []
    return requests + [replace(requests[0], places=first.places | {"job": job}) for job in others]


def mixed(cases, world, dice):
    names = world.names | {"job": world.names["job"] + world.recent}

    def with_real(values, odds):
        known = [key for key in values if key in names and dice.random() < odds]
        return values | {key: dice.choice(names[key]) for key in known}

    for case in cases:
        body = with_real(case.body, 0.5) if isinstance(case.body, dict) else case.body
        places, query = with_real(case.places, 0.8), with_real(case.query, 0.5)
        yield replace(case, places=places, query=query, body=body, as_member=dice.random() < 0.2)


def spoilt(sound, route, world, dice, share):
    """A share of all the ways to put one awkward value into a sound request, where nothing else hides it."""
    ways = []
    for value in AWKWARD:
        for body in _samples(route, world):
            ways += [{"body": each} for each in _with_one(value, body, dice)] if body is not None else []
        for each in route.get("parameters", ()):
            if each["in"] != "header":
                ways.append({"places" if each["in"] == "path" else "query": {each["name"]: value}})
    for way in dice.sample(ways, min(math.ceil(len(ways) * share), len(ways))):
        base = dice.choice(sound)
        places, query = base.places | way.get("places", {}), base.query | way.get("query", {})
        yield replace(base, places=places, query=query, body=way.get("body", base.body))


def _samples(route, world):
    return [
        body | {"code": world.names["code"][0]} if isinstance(body, dict) and "code" in body else body
        for body in BODIES.get(route["operationId"], [None])
    ]


def _with_one(awkward, value, dice):
    if isinstance(value, bytes):
        at = dice.randrange(len(value))
        yield value[:at] + dice.randbytes(1) + value[at + 1 :]
    elif isinstance(value, dict) and value:
        yield value | {str(awkward): next(iter(value.values()))}
        for key in value:
            yield from (value | {key: each} for each in _with_one(awkward, value[key], dice))
    elif isinstance(value, list) and value:
        yield from ([each, *value[1:]] for each in _with_one(awkward, value[0], dice))
    else:
        yield awkward


def _escaped(value):
    return quote(str(value), safe="", errors="surrogatepass")


def _briefly(wait):
    with suppress(ValueError, TypeError, OverflowError):
        return 0.001 if 0 < float(wait) <= 60 else wait
    return wait
