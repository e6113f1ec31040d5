"""`host.json`: which host has the home. On a network disk, a lock may not keep another host out."""

import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from rota.backends.local import journal
from rota.errors import Unavailable
from rota.home import Home
from rota.host import Host, is_on_a_network_disk, this_host

_TURN_SECONDS = 10.0
"""A turn takes milliseconds, so one that lasts this long is of a process that died."""


class Claim(NamedTuple):
    host: Host
    path: str
    is_on_a_network_disk: bool
    journals: list[str] | None = None
    """Those of the local tasks that the server left running when it stopped. None until it stops."""


def read(home: Home) -> Claim | None:
    try:
        stored = json.loads(home.claim.read_bytes())
        claim = Claim(*(stored[name] for name in Claim._fields))
        return claim._replace(host=Host(*claim.host))
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return None


def write(home: Home, claim: Claim | None) -> None:
    """In place, since another host may remember for a while which file a name leads to."""
    if claim is None:
        home.claim.unlink(missing_ok=True)
        return
    with open(os.open(home.claim, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
        file.write(json.dumps(claim._asdict()).encode())
        file.truncate()
        os.fsync(file.fileno())


def take(home: Home, *, force: bool) -> tuple[Claim | None, Claim]:
    """Returns the claim that there was, and this host's. The caller holds the lock."""
    own = Claim(this_host(), str(home.path), is_on_a_network_disk(home.path))
    with _turn(home, is_needed=own.is_on_a_network_disk):
        before = read(home)
        if not force:
            require_no_other_host(home)
        write(home, own)
    return before, own


def require_no_other_host(home: Home) -> None:
    """On a local disk the locks tell all, so a new name, container or machine is no reason to refuse."""
    if not ((claim := read(home)) and claim.host.is_another_machine_than(this_host())):
        return
    if not (claim.is_on_a_network_disk or is_on_a_network_disk(home.path)):
        return
    name = claim.host.name
    if claim.journals is None:
        problem = f"the server of this home was started on {name}, and has not been stopped"
    elif not all(journal.has_ended(str(home.path / each)) for each in claim.journals):
        problem = f"tasks of this home are still running on {name}, as far as this host can tell"
    else:
        return
    raise Unavailable(f"{problem}; {home.explain_other_host(name)}")


def original_of(home: Home, before: Claim | None) -> Path | None:
    """The home that this one is a copy of, if that is still there."""
    with suppress(OSError):
        if before and not Path(before.path, home.claim.name).samefile(home.claim):
            return Path(before.path)
    return None


@contextmanager
def _turn(home: Home, *, is_needed: bool) -> Iterator[None]:
    """Only one of two hosts can make a folder, even where neither sees the other's locks."""
    folder, deadline = home.claim.with_suffix(".lock"), time.monotonic() + _TURN_SECONDS
    while is_needed and time.monotonic() < deadline:
        with suppress(FileExistsError):
            folder.mkdir()
            break
        time.sleep(0.02)
    try:
        yield
    finally:
        with suppress(FileNotFoundError):
            folder.rmdir()
