"""Describes the personal server's folder, and finds out whether and where that server is running."""

import fcntl
import json
import os
from pathlib import Path
from typing import NamedTuple

from rota import heartbeat
from rota.errors import Unavailable
from rota.host import Host, is_on_a_network_disk, this_host

EXIT_BAD_SETTINGS = 2
EXIT_ALREADY_SERVED = 3
EXIT_SERVED_ELSEWHERE = 4
PROOF_PATH, PROOF_HEADER = "/.proof", "rota-question"
NEEDS_REPLACING = 410
"""A server that has lost its home or its Python answers PROOF_PATH with this HTTP status."""


class Address(NamedTuple):
    pid: int
    url: str
    version: str
    bounds: tuple[int, ...] = ()
    """A background server cannot improve on this niceness and these hard limits. Higher is better."""
    host: Host | None = None
    """An older server leaves out this field and the following ones."""
    question: str = ""
    answer: str = ""
    """The server gives this answer to `question`, which proves its identity before it is sent a token."""
    started_by: str | None = None
    """This service manager runs the server, after `rota server enable`."""

    @property
    def other_host(self) -> str | None:
        """Returns the name of the server's machine or container, or None if it is this one."""
        return self.host.name if self.host and not self.host.shares_pids_with(this_host()) else None

    @property
    def other_machine(self) -> str | None:
        """Returns `other_host`, or None for a container that shares this one's network."""
        return self.other_host if self.host and not self.host.shares_loopback_with(this_host()) else None


class Home:
    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        path = path or os.environ.get("ROTA_HOME")
        if not path:
            import platformdirs

            path = platformdirs.user_data_dir("rota")
        self.path = Path(path).expanduser().resolve()
        self.config = Path(os.environ.get("ROTA_CONFIG") or self.path / "config.yaml").resolve()
        self.database = self.path / "rota.db"
        self.token = self.path / "token"
        self.certificate = self.path / "server.pem"
        """This file is a copy of the server's TLS certificate, if it has one."""
        self.login = self.path / "login.json"
        self.secret_key = self.path / "secret.key"
        self.replica_id = self.path / "replica.id"
        self.last_port = self.path / "port"
        self.scratch = self.path / ".rota-scratch"
        self.server_log = self.path / "server.log"
        self.server_variables = self.path / "server-variables.json"
        self.claim = self.path / "host.json"
        """This file records which host owns the home, and the home's path at that time."""
        self.heartbeat = self.path / "heartbeat"
        """On a network disk, the server that owns the home keeps changing this file."""
        self.autostart = self.path / "autostart.json"
        self.start_script = self.path / "start-server"
        self.replacing_lock = self.path / "replacing.lock"
        """A client locks this file between stopping a server and starting its replacement."""
        self.server_lock = self.path / "server.lock"
        """The server locks this file while it lives, and writes its address there once it listens."""

    def create(self) -> None:
        try:
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            if self.path.stat().st_uid != os.getuid():
                raise self._not_yours()
            self.path.chmod(0o700)
        except OSError as error:
            raise Unavailable(f"cannot use {self.path} as ROTA_HOME: {error.strerror}") from None

    def is_served(self) -> bool:
        return self._announcement() is not None

    def address(self) -> Address | None:
        return _parse(self._announcement() or b"")

    def last_address(self) -> Address | None:
        """Returns the address of a server that was not stopped cleanly, whether or not it is alive."""
        return _parse(self._read_lock()[0])

    def is_locked(self) -> bool:
        return self._read_lock()[1]

    def explain_other_host(self, name: str, *, is_silent: bool = False) -> str:
        """Returns advice when another host owns the home. --force is offered only if that host seems dead."""
        advice = f"run Rota on {name}, or give this host a ROTA_HOME of its own"
        gone = f"{name} is gone for good, or no longer uses {self.path}"
        return f"{advice}; if {gone}, run `rota server start --force`" if is_silent else advice

    def lacks_locks(self, error: OSError) -> Unavailable:
        return Unavailable(
            f"cannot lock files in {self.path}: {error.strerror}; set ROTA_HOME to a folder on another disk, "
            "or have this one mounted with locks (on Lustre `flock` or `localflock`)"
        )

    def _not_yours(self) -> Unavailable:
        return Unavailable(f"{self.path} belongs to another user; set ROTA_HOME to a folder of your own")

    def _announcement(self) -> bytes | None:
        # The lock decides: after a crash, the old port may belong to anyone.
        text, is_locked = self._read_lock()
        if is_locked:
            return text
        # But on a network disk, one host may not see another's locks.
        host = (address := _parse(text)) and address.host
        if not host or host.shares_pids_with(here := this_host()) or not is_on_a_network_disk(self.path):
            return None
        return text if not host.may_have_become(here) or heartbeat.is_recent(self.heartbeat) else None

    def _read_lock(self) -> tuple[bytes, bool]:
        try:
            with self.server_lock.open("rb") as file:
                try:
                    fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                except BlockingIOError:
                    return file.read(), True
                except OSError as error:
                    raise self.lacks_locks(error) from None
                return file.read(), False
        except (FileNotFoundError, NotADirectoryError):
            return b"", False
        except PermissionError:
            raise self._not_yours() from None


def _parse(text: bytes) -> Address | None:
    try:
        announced = json.loads(text)
    except ValueError:
        return None  # The file is empty, or being written.
    address = Address(**{name: announced[name] for name in Address._fields if name in announced})
    return address._replace(bounds=tuple(address.bounds), host=address.host and Host(*address.host))
