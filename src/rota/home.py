"""The personal server's folder, and how a client learns whether and where that server runs."""

import fcntl
import json
import os
from pathlib import Path
from typing import NamedTuple

from rota.errors import Unavailable

EXIT_BAD_SETTINGS = 2
EXIT_ALREADY_SERVED = 3


class Address(NamedTuple):
    pid: int
    url: str
    version: str
    bounds: tuple[int, ...] = ()
    """The niceness and hard limits that a server in the background is stuck with. Higher is better."""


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
        announced = json.loads(self._announcement() or "null")
        if not announced:
            return None
        return Address(
            announced["pid"], announced["url"], announced["version"], tuple(announced.get("bounds", ()))
        )

    def _announcement(self) -> bytes | None:
        # The lock decides: after a crash, the old port may belong to anyone.
        try:
            with self.server_lock.open("rb") as file:
                try:
                    fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                except BlockingIOError:
                    text = file.read()
                    return text if text.endswith(b"\n") else b""
        except (FileNotFoundError, NotADirectoryError):
            pass
        except PermissionError:
            raise Unavailable(
                f"{self.path} belongs to another user; set ROTA_HOME to a folder of your own"
            ) from None
        return None
