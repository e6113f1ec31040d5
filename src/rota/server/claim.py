"""`host.json`: which host has the home. On a network disk, a lock may not keep another host out."""

import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from rota import heartbeat
from rota.backends.local import journal
from rota.errors import Unavailable
from rota.home import Home
from rota.host import Host, is_on_a_network_disk, this_host

TASK_SILENCE = 15.0
"""A supervisor touches its journal at least every 10 seconds."""
_TURN_SECONDS = 10.0
"""A turn takes milliseconds, so one that lasts this long is of a process that died."""


class Claim(NamedTuple):
    host: Host
    path: str
    is_on_a_network_disk: bool
    journals: list[str] | None = None
    """Those of the local tasks that the server left running when it stopped. None until it stops."""
    disk: int = 0
    """The device of the home. Two mounts of one disk may not share their locks."""
    nonce: str = ""
    """It tells one start on a host from the next."""

    def shares_locks_with_this_host(self, home: Home) -> bool:
        if not (self.is_on_a_network_disk or is_on_a_network_disk(home.path)):
            return True
        return self.host == this_host() and self.disk == home.path.stat().st_dev


class ServedElsewhere(Unavailable):
    """Another host's server is alive, so a client can go on through that one."""


def read(home: Home) -> Claim | None:
    try:
        stored = json.loads(home.claim.read_bytes())
        claim = Claim(**{name: stored[name] for name in Claim._fields if name in stored})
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


def take(home: Home, before: Claim | None) -> Claim | None:
    """Returns this host's claim, or None if `before` is no longer the one there. The caller has the lock."""
    disk, nonce = home.path.stat().st_dev, os.urandom(8).hex()
    own = Claim(this_host(), str(home.path), is_on_a_network_disk(home.path), None, disk, nonce)
    with _turn(home, is_needed=own.is_on_a_network_disk):
        if read(home) != before:
            return None
        write(home, own)
    return own


def require_no_other_host(home: Home) -> None:
    """For those who hold no lock, and may work beside a server on this machine."""
    if not ((claim := read(home)) and claim.host.boot == this_host().boot and home.is_locked()):
        require_gone(home, claim, force=False)


def require_gone(home: Home, claim: Claim | None, *, force: bool) -> None:
    """Where the locks tell all, a new name, container or machine is no reason to refuse."""
    if claim is None or claim.shares_locks_with_this_host(home):
        return
    name = claim.host.name
    if claim.journals is None and heartbeat.first_to_beat([home.heartbeat]):
        raise ServedElsewhere(f"the server of this home is alive on {name}; {home.explain_other_host(name)}")
    # The server watches the tasks too before it starts, once it has read the database.
    if force or claim.host.may_have_become(this_host()):
        return
    if claim.journals is None:
        problem = f"the server of this home was started on {name}, and is dead or cut off"
    elif running := [path for each in claim.journals if not journal.has_ended(path := str(home.path / each))]:
        if heartbeat.first_to_beat(running, TASK_SILENCE):
            raise Unavailable(
                f"tasks of this home are still running on {name}, whose server is stopped; "
                f"run `rota server start` on {name}"
            )
        problem = f"tasks of this home on {name} have not ended, and show no sign of life"
    else:
        return
    raise Unavailable(f"{problem}; {home.explain_other_host(name, is_silent=True)}")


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
