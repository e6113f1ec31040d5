"""Prints, as JSON, the checks of `rota doctor` for a home whose server cannot start."""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from functools import partial

from rota.errors import RotaError
from rota.home import Home
from rota.host import this_host
from rota.server import claim, keys, safeguards, wiring
from rota.server.settings import load_settings
from rota.wire import Check


def examine(home: Home) -> Iterator[Check]:
    """Yields checks without changing anything, and skips those that an earlier problem prevents."""
    if os.access(home.server_lock, os.R_OK) and (address := home.address()) and (name := address.other_host):
        yield Check(name="home", result="warning", message=f"{name} has it; run `rota doctor` there")
        return
    last = claim.read(home) if os.access(home.claim, os.R_OK) else None
    state = "no other host has it"
    if last and not last.host.shares_pids_with(this_host()):
        state = f"{last.host.name} had it last, and has no server"
    yield (check := _check("home", lambda: claim.require_no_other_host(home), state))
    if check["result"] == "problem":
        return
    yield (check := _check("settings", lambda: load_settings(home.config), "they are valid"))
    if check["result"] == "problem":
        return
    settings = load_settings(home.config)
    with closing(wiring.database_of(home, settings)[0]) as database:

        def examine_the_database() -> None:
            safeguards.require_own_storage(home, settings, database, wiring.storage_of(home, settings))
            if settings.database or home.database.exists():
                database.require_sound()

        yield _check("database", examine_the_database, f"{database.name} is sound, and is the storage's")
        if fingerprint := safeguards.facts_of(home, settings, database).get("key"):
            read_key = partial(keys.key_for, home, settings, fingerprint, is_served=home.is_served())
            yield _check("secret key", read_key, "it is the database's")


def _check(name: str, require: Callable[[], object], if_well: str) -> Check:
    try:
        require()
    except (RotaError, OSError) as error:
        return Check(name=name, result="problem", message=str(error))
    return Check(name=name, result="ok", message=if_well)


if __name__ == "__main__":
    checks: list[Check] = []
    # Whatever ends the examination has stopped the server too, which has said so.
    with suppress(RotaError, OSError):
        checks.extend(examine(Home()))
    print(json.dumps(checks))
