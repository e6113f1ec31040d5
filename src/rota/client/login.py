"""The shared server that `rota login` has chosen, kept in the home."""

import json
from typing import NamedTuple

from rota.errors import InvalidInput
from rota.home import Home


class Login(NamedTuple):
    url: str
    token: str
    ca_file: str | None
    is_own: bool
    """The token was made for this sign-in, and so ends with it."""


def load(home: Home) -> Login | None:
    try:
        saved = json.loads(home.login.read_bytes())
        return Login(*(saved[key] for key in Login._fields))
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return None
    except (ValueError, KeyError, TypeError):
        raise InvalidInput(
            f"{home.login} is damaged; delete it, and sign in again with `rota login`"
        ) from None


def save(home: Home, login: Login) -> None:
    home.create()
    draft = home.login.with_suffix(".new")
    draft.touch(0o600)
    draft.write_text(json.dumps(login._asdict()))
    draft.replace(home.login)
