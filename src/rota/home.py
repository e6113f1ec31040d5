"""The personal server's folder, and how a client learns whether and where that server runs."""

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
"""The status of a proof from a server that has lost its home or its Python."""


class Address(NamedTuple):
    pid: int
    url: str
    version: str
    bounds: tuple[int, ...] = ()
    """The niceness and hard limits that a server in the background is stuck with. Higher is better."""
    host: Host | None = None
    """A server that has none is older than these last fields."""
    question: str = ""
    answer: str = ""
    """The server gives it to whoever asks the question, so it proves itself before it is sent a token."""
    started_by: str | None = None
    """The service manager that runs it for `rota server enable`."""

    @property
    def other_host(self) -> str | None:
        """The name of the machine or container that it runs in, unless that is this one."""
        return self.host.name if self.host and not self.host.shares_pids_with(this_host()) else None

    @property
    def other_machine(self) -> str | None:
        """Likewise, but not for a container that shares this one's network."""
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
        """A copy of the one that the server uses, if it does."""
        self.login = self.path / "login.json"
        self.secret_key = self.path / "secret.key"
        self.replica_id = self.path / "replica.id"
        self.last_port = self.path / "port"
        self.scratch = self.path / ".rota-scratch"
        self.server_log = self.path / "server.log"
        self.server_variables = self.path / "server-variables.json"
        self.claim = self.path / "host.json"
        """Says which host has the home, and where the home was then."""
        self.heartbeat = self.path / "heartbeat"
        """On a network disk, whoever has the home keeps changing it."""
        self.autostart = self.path / "autostart.json"
        self.start_script = self.path / "start-server"
        self.replacing_lock = self.path / "replacing.lock"
        """Locked by a client between stopping a server and starting a better one."""
        self.server_lock = self.path / "server.lock"
        """Locked for as long as the server lives. It holds the address once the server listens."""

    def create(self) -> None:
        try:
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            if self.path.stat().st_uid != os.getuid():
                raise Unavailable(
                    f"{self.path} belongs to another user; set ROTA_HOME to a folder of your own"
                )
            self.path.chmod(0o700)
        except OSError as error:
            raise Unavailable(f"cannot use {self.path} as ROTA_HOME: {error.strerror}") from None

    def is_served(self) -> bool:
        return self._announcement() is not None

    def address(self) -> Address | None:
        return _parse(self._announcement() or b"")

    def last_address(self) -> Address | None:
        """That of a server which has not been stopped, whether or not it lives."""
        return _parse(self._read_the_lock()[0])

    def is_locked(self) -> bool:
        return self._read_the_lock()[1]

    def explain_other_host(self, name: str, *, is_silent: bool = False) -> str:
        """Force is the way on only where the other host shows no sign of life."""
        advice = f"run Rota on {name}, or give this host a ROTA_HOME of its own"
        gone = f"{name} is gone for good, or no longer uses {self.path}"
        return f"{advice}; if {gone}, run `rota server start --force`" if is_silent else advice

    def lacks_locks(self, error: OSError) -> Unavailable:
        return Unavailable(
            f"cannot lock files in {self.path}: {error.strerror}; set ROTA_HOME to a folder on another disk, "
            "or have this one mounted with locks (on Lustre `flock` or `localflock`)"
        )

    def _announcement(self) -> bytes | None:
        # The lock decides: after a crash, the old port may belong to anyone.
        text, is_locked = self._read_the_lock()
        if is_locked:
            return text
        # But a network disk may keep each host's locks to itself.
        host = (address := _parse(text)) and address.host
        if not host or host.shares_pids_with(here := this_host()) or not is_on_a_network_disk(self.path):
            return None
        return text if not host.may_have_become(here) or heartbeat.is_recent(self.heartbeat) else None

    def _read_the_lock(self) -> tuple[bytes, bool]:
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
            raise Unavailable(
                f"{self.path} belongs to another user; set ROTA_HOME to a folder of your own"
            ) from None


def _parse(text: bytes) -> Address | None:
    try:
        announced = json.loads(text)
    except ValueError:
        return None  # It is empty, or being written.
    address = Address(**{name: announced[name] for name in Address._fields if name in announced})
    return address._replace(bounds=tuple(address.bounds), host=address.host and Host(*address.host))
