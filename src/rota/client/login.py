"""Keeps, in the home, the shared server that `rota login` has chosen."""

import json
from typing import NamedTuple
from urllib.parse import urlsplit

from rota.client.connection import is_loopback
from rota.client.partial import write_private
from rota.errors import InvalidInput, Unavailable
from rota.home import Home
from rota.host import is_on_a_network_disk, this_host


class Login(NamedTuple):
    url: str
    token: str
    ca_file: str | None
    is_own: bool
    """The token was made for this sign-in, and so ends with it."""
    host: str | None = None
    """A loopback URL in a home that hosts share is valid only on this host."""

    def require_this_host(self) -> None:
        if self.host not in (None, this_host().name):
            raise Unavailable(
                f"you signed in to {self.url} on {self.host}, and here that port may be somebody else's; "
                "sign in again with `rota login`"
            )


def load(home: Home) -> Login | None:
    try:
        saved = json.loads(home.login.read_bytes())
        return Login(**{key: saved[key] for key in Login._fields if key in saved})
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return None
    except (ValueError, KeyError, TypeError):
        advice = "delete it, and sign in again with `rota login`"
        raise InvalidInput(f"{home.login} is damaged; {advice}") from None


def save(home: Home, login: Login) -> None:
    home.create()
    if is_loopback(urlsplit(login.url)) and is_on_a_network_disk(home.path):
        login = login._replace(host=this_host().name)
    write_private(home.login, json.dumps(login._asdict()))
