"""Records in `host.json` which host has the home, since a lock on a network disk may not exclude others."""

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
_FOLDER_LOCK_TIMEOUT = 10.0
"""The lock is held for milliseconds, so one that is this old belongs to a process that died."""


class Claim(NamedTuple):
    host: Host
    path: str
    is_on_a_network_disk: bool
    journals: list[str] | None = None
    """The server left the tasks with these journals running. None means that it has not stopped."""
    disk: int = 0
    """The disk is the home's device number. Two mounts of one disk may not share their locks."""
    nonce: str = ""
    """The nonce tells one start on a host from the next."""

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
    """Overwrites the file in place, since another host may cache which file a name leads to."""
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
    with _folder_lock(home, is_needed=own.is_on_a_network_disk):
        if read(home) != before:
            return None
        write(home, own)
    return own


def require_no_other_host(home: Home) -> None:
    """Refuses if another host has the home. It is for commands that hold no lock and run beside a server."""
    if not ((claim := read(home)) and claim.host.boot == this_host().boot and home.is_locked()):
        require_gone(home, claim, force=False)


def require_gone(home: Home, claim: Claim | None, *, force: bool) -> None:
    """Refuses if the claim's host may still be active. Where locks are shared, they alone decide."""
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
    """Returns the home that this one is a copy of, if that still exists."""
    with suppress(OSError):
        if before and not Path(before.path, home.claim.name).samefile(home.claim):
            return Path(before.path)
    return None


@contextmanager
def _folder_lock(home: Home, *, is_needed: bool) -> Iterator[None]:
    """Excludes other hosts by making a folder, which works even where their locks are invisible."""
    folder, deadline = home.claim.with_suffix(".lock"), time.monotonic() + _FOLDER_LOCK_TIMEOUT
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
