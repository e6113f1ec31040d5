"""Recognises `.env` files, private keys and other credentials, by name and by content."""

import hashlib
import posixpath
import re
from collections.abc import Callable, Iterable
from typing import IO

from rota.snapshot.tree import Entry

_MAX_SEARCHED_BYTES = 1024**2
_MIN_SECRET_BYTES = len("A=b\n")
"""A shorter `.env` holds nothing, and would make every empty `__init__.py` a copy of it."""
_MAX_LINKS = 8
_MAX_CACHED = 100_000

_ENV_FILE = re.compile(r"\.env([._-].*)?|.*\.env|\.envrc", re.DOTALL)
_EXAMPLES = frozenset({"example", "sample", "template", "dist"})
_CREDENTIALS = (
    *("/.netrc", "/_netrc", "/.pgpass", "/.pypirc", "/.git-credentials", "/.s3cfg", "/kaggle.json"),
    *("/.aws/credentials", "/.docker/config.json", "/.kube/config", "/huggingface/token"),
    *("/id_rsa", "/id_dsa", "/id_ecdsa", "/id_ed25519", ".p12", ".pfx", ".jks", ".ppk"),
)
# Each pattern needs the key itself, so code that only handles keys is not private.
_KEYS = [
    re.compile(pattern, re.DOTALL)
    for pattern in (
        # This pattern finds PEM, OpenSSH and PGP, also inside a string, as in a service account's JSON.
        rb"BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)? ?-{4,5}"
        rb"""(?:[\s"',+#]++|\\++[rn]?|[A-Za-z-]{1,20}: [^\n\\]{0,200}+){0,30}+[A-Za-z0-9+/]{40}""",
        # This one finds DER, as PKCS #8, RSA or an elliptic curve.
        rb"\A0(?:\x82..|\x81.|[\x2e-\x7f])\x02\x01(?:\x00(?:0.\x06|\x02[\x81\x82])|\x01\x04[ 0B])",
        rb"Private-Lines: \d+\r?\n[A-Za-z0-9+/]{40}",
        rb"AGE-SECRET-KEY-1[0-9A-Z]{58}",
        rb"""client-key-data"?: ?["']?LS0t[A-Za-z0-9+/]{40}""",
        rb"aws_secret_access_key ?= ?[A-Za-z0-9+/]{40}",
        rb'"refresh_token": ?"1//[\w-]{30}',
    )
]

_holds_a_key: dict[str, bool] = {}
"""Results are cached by SHA-256, so that a stored file is searched once."""


def has_private_name(path: str) -> bool:
    path = f"/{path.lower()}"
    name = path.rpartition("/")[2]
    if _ENV_FILE.fullmatch(name):
        return _EXAMPLES.isdisjoint(re.split(r"[._-]", name))
    return path.endswith(_CREDENTIALS)


def named_private(entries: Iterable[Entry]) -> list[Entry]:
    """Returns the files that have a private name, or that a link with such a name leads to."""
    by_path = {entry.path: entry for entry in entries}
    found = []
    for path in filter(has_private_name, by_path):
        entry: Entry | None = by_path[path]
        for _ in range(_MAX_LINKS):
            if entry and entry.kind == "link":
                target = posixpath.join(posixpath.dirname(entry.path), entry.content)
                entry = by_path.get(posixpath.normpath(target))
        if entry and entry.is_file:
            found.append(entry)
    return found


class PrivateFiles:
    """Decides which of `entries` are private. A copy of one of `originals` is private too."""

    def __init__(
        self,
        entries: Iterable[Entry],
        open_entry: Callable[[Entry], IO[bytes]],
        originals: Iterable[Entry] = (),
    ) -> None:
        self._open = open_entry
        named = named_private(entries)
        self._paths = {entry.path for entry in named}
        secrets = [each for each in (*named, *originals) if each.content and each.size >= _MIN_SECRET_BYTES]
        self._hashes = {each.content for each in secrets}
        self._sizes = {each.size for each in secrets}

    def is_known(self, entry: Entry) -> bool:
        """Answers without reading the file, so it may miss a private one."""
        is_a_copy = entry.content in self._hashes or _holds_a_key.get(entry.content, False)
        return entry.is_file and (entry.path in self._paths or is_a_copy)

    def includes(self, entry: Entry) -> bool:
        if not entry.is_file:
            return False
        if self.is_known(entry):
            return True
        return self._search_stored(entry) if entry.content else self._search_unsaved(entry)

    def _search_stored(self, entry: Entry) -> bool:
        if entry.size > _MAX_SEARCHED_BYTES:
            return False
        if (found := _holds_a_key.get(entry.content)) is not None:
            return found
        with self._open(entry) as file:
            found = _has_key(file.read(_MAX_SEARCHED_BYTES))
        if len(_holds_a_key) >= _MAX_CACHED:
            _holds_a_key.clear()
        _holds_a_key[entry.content] = found
        return found

    def _search_unsaved(self, entry: Entry) -> bool:
        """Searches a file that is still in a task's folder, and so has no hash yet."""
        if entry.size > _MAX_SEARCHED_BYTES and entry.size not in self._sizes:
            return False
        try:
            with self._open(entry) as file:
                digest = hashlib.sha256(start := file.read(_MAX_SEARCHED_BYTES))
                while entry.size in self._sizes and (chunk := file.read(_MAX_SEARCHED_BYTES)):
                    digest.update(chunk)
        except (FileNotFoundError, PermissionError):
            return False  # The task deleted or locked the file, so nobody can download it.
        return digest.hexdigest() in self._hashes or _has_key(start)


def _has_key(content: bytes) -> bool:
    return any(pattern.search(content) for pattern in _KEYS)
