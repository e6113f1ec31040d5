"""Sends what Schemathesis generates for every route to two servers, one on each database."""

import os
import random
import socket
from collections import Counter, defaultdict
from contextlib import ExitStack
from pathlib import Path

import schemathesis
from hypothesis import HealthCheck, Phase, given, seed, settings
from schemathesis import GenerationMode

from tests.api.fuzzing.mixing import Request, mixed, plain, spoilt
from tests.api.fuzzing.world import World
from tests.support.http import request
from tests.support.servers import PostgreSql

LENGTH = int(os.environ.get("ROTA_TEST_FUZZ", "1"))
# They need a peer, or a link that is given out once, or would let jobs start.
ALWAYS_REFUSED = {
    *("join_site", "revoke_site", "write_variable", "end_standing_approval", "explain_site"),
    *(
        "read_site_logs",
        "read_site_log_window",
        "search_site_logs",
        "read_site_metrics",
        "download_site_outputs",
        "redeem_console_link",
        "undrain_node",
    ),
}


def generated(operation):
    cases = {}

    @seed(f"{LENGTH} {operation.label}")
    @settings(
        max_examples=4 * LENGTH,
        phases=[Phase.generate],
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    @given(operation.as_strategy() | operation.as_strategy(GenerationMode.NEGATIVE))
    def collect(case):
        each = Request.of(case)
        cases[repr(each)] = each

    collect()
    return list(cases.values())


def in_order(operations):
    """Jobs are changed before their queues and users are, and all is read back before it is removed."""
    turns = {"get": 1, "delete": 2}

    def turn(each):
        # A bulk action may remove any job.
        return "bulk" in each.path, turns.get(each.method.lower(), 0), "jobs" not in each.path

    return sorted(operations, key=turn)


def fuzz(worlds):
    schemathesis.serializer.alias("application/zip", "application/octet-stream")
    document = request(worlds[0].site, "GET", "/openapi.json")[1]
    operations = [each.ok() for each in schemathesis.openapi.from_dict(document).get_all_operations()]
    statuses = defaultdict(list)
    for operation in in_order(operations):
        route = document["paths"][operation.path][operation.method.lower()]
        name, cases = route["operationId"], generated(operation)
        for world in worlds:
            world.prepare(operation)
            dice = random.Random(f"{LENGTH} {name}")
            sound = plain(operation, route, world)
            awkward = spoilt(sound, route, world, dice, share=LENGTH / 80)
            for each in [*sound, *mixed(cases, world, dice), *awkward]:
                status = world.send(name, each)
                statuses[name].append(status)
                if status >= 500:
                    print(f"{status} on {world.name}: {each!r:.1500}", flush=True)
    return statuses


def check(statuses):
    counts = Counter(status // 100 for got in statuses.values() for status in got)
    print(f"{counts.total()} requests to {len(statuses)} routes, of which {counts[2]} were accepted")
    assert not counts[5], "some got a server error"
    refused = {name for name, got in statuses.items() if set(got) <= {401, 403, 404, 422}} - ALWAYS_REFUSED
    assert not refused, f"every request was refused by {refused}; give them what they need in samples.py"


def main():
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "it needs a network namespace of its own"
    with ExitStack() as stack:
        stack.callback((postgres := PostgreSql()).close)
        worlds = []
        for name, database in (("SQLite", None), ("PostgreSQL", postgres.new_database())):
            worlds.append(World(Path(name).absolute(), database))
            stack.callback(worlds[-1].site.close)
            worlds[-1].furnish()
        check(fuzz(worlds))
        for world in worlds:
            world.require_that_nothing_started()


if __name__ == "__main__":
    main()
