"""The shared server that `rota login` has chosen, kept in the home."""

import json
from typing import NamedTuple
from urllib.parse import urlsplit

from rota.client.connection import is_loopback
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
    """The only host on which its URL means that server: it is on loopback, and other hosts share the home."""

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
        raise InvalidInput(
            f"{home.login} is damaged; delete it, and sign in again with `rota login`"
        ) from None


def save(home: Home, login: Login) -> None:
    home.create()
    if is_loopback(urlsplit(login.url)) and is_on_a_network_disk(home.path):
        login = login._replace(host=this_host().name)
    draft = home.login.with_suffix(".new")
    draft.touch(0o600)
    draft.write_text(json.dumps(login._asdict()))
    draft.replace(home.login)
