"""Stores secrets and submitters' environments, encrypted."""

import hmac
import json
import os
from collections.abc import Mapping, Sequence
from typing import Any

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from sqlalchemy import Connection, Row, bindparam, delete, insert, select

from rota.errors import Conflict, NotFound
from rota.store.db.database import upsert
from rota.store.db.tables import attempt_secrets, environments, job_secrets, jobs, secrets
from rota.text import quote

_NONCE_BYTES = 12
_ENVIRONMENT = select(environments.c.sealed).where(environments.c.id == bindparam("id"))


class Vault:
    def __init__(self, key: bytes) -> None:
        self._cipher = AESGCM(hmac.digest(key, b"encrypt", "sha256"))
        self._naming_key = hmac.digest(key, b"name", "sha256")
        self._last_environment: tuple[str, dict[str, str]] = "", {}

    @property
    def fingerprint(self) -> str:
        """Returns a value that tells keys apart and reveals nothing of them."""
        return self.digest(b"fingerprint")

    def digest(self, data: bytes) -> str:
        """Returns a digest against which nobody without the key can test a guess at the data."""
        return hmac.new(self._naming_key, data, "sha256").hexdigest()

    def keep_environment(self, connection: Connection, environment: Mapping[str, str]) -> str:
        """Stores an environment and returns its id. Jobs from the same shell share one copy."""
        plain = json.dumps(environment, sort_keys=True).encode()
        id = self.digest(plain)[:32]
        if connection.scalar(_ENVIRONMENT, {"id": id}) is None:
            connection.execute(insert(environments), {"id": id, "sealed": self._encrypt(plain, id)})
        return id

    def environment(self, connection: Connection, id: str) -> dict[str, str]:
        # An id names one content for ever, and jobs come from one shell many at a time.
        if (last := self._last_environment)[0] != id:
            if (sealed := connection.scalar(_ENVIRONMENT, {"id": id})) is None:
                raise NotFound(
                    "the variables that it was submitted with were lost with the secret key; submit it again"
                )
            last = self._last_environment = id, json.loads(self._decrypt(sealed, id))
        return dict(last[1])

    def set_secret(self, connection: Connection, owner: str, name: str, value: str, now: float) -> None:
        sealed = self._encrypt(value.encode(), f"{owner}/{name}")
        row = {"owner": owner, "name": name, "sealed": sealed, "updated_at": now}
        connection.execute(upsert(connection, secrets), row)

    def secrets(self, connection: Connection, owner: str, names: Sequence[str]) -> dict[str, str]:
        if not names:
            return {}
        query = select(secrets).where(secrets.c.owner == owner, secrets.c.name.in_(names))
        found = {
            row.name: self._decrypt(row.sealed, f"{owner}/{row.name}").decode()
            for row in connection.execute(query)
        }
        for name in names:
            if name not in found:
                project = f" --project {owner.partition(':')[2]}" if ":" in owner else ""
                raise NotFound(
                    f"there is no secret {quote(name)}; store it with `rota secret set {name}{project}`"
                )
        return found

    def pin(self, connection: Connection, seq: int, values: Mapping[str, str]) -> None:
        """Keeps the secrets of a job's attempt as they are now, until `unpin`."""
        sealed = self._encrypt(json.dumps(values).encode(), f"job {seq}")
        connection.execute(upsert(connection, attempt_secrets), {"job": seq, "sealed": sealed})

    def pinned(self, connection: Connection, seq: int) -> dict[str, str]:
        sealed = connection.scalar(select(attempt_secrets.c.sealed).where(attempt_secrets.c.job == seq))
        return dict(json.loads(self._decrypt(sealed, f"job {seq}"))) if sealed else {}

    def keep_variables(self, connection: Connection, seq: int, owner: str, values: Mapping[str, str]) -> None:
        """Keeps the values of a job's env file until the job is purged."""
        sealed = self._encrypt(json.dumps(values).encode(), f"env file of {owner}")
        connection.execute(insert(job_secrets), {"job": seq, "sealed": sealed})

    def variables(self, connection: Connection, seq: int, owner: str) -> dict[str, str]:
        sealed = connection.scalar(select(job_secrets.c.sealed).where(job_secrets.c.job == seq))
        if sealed is None:
            raise NotFound("the values of its env file are no longer stored; submit it again")
        return dict(json.loads(self._decrypt(sealed, f"env file of {owner}")))

    def port_token(self, job_id: str) -> str:
        return hmac.new(self._naming_key, f"ports of {job_id}".encode(), "sha256").hexdigest()

    def wrap(self, value: object, label: str) -> str:
        """Encrypts a value for a client to keep, which can neither read nor change it."""
        return self._encrypt(json.dumps(value).encode(), label).hex()

    def unwrap(self, wrapped: str, label: str) -> Any:
        """Decrypts a value, or returns None if `wrap` did not make it with this label."""
        try:
            return json.loads(self._decrypt(bytes.fromhex(wrapped), label))
        except (Conflict, ValueError):
            return None

    def _encrypt(self, plain: bytes, label: str) -> bytes:
        nonce = os.urandom(_NONCE_BYTES)
        return nonce + self._cipher.encrypt(nonce, plain, label.encode())

    def _decrypt(self, sealed: bytes, label: str) -> bytes:
        try:
            return self._cipher.decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], label.encode())
        except InvalidTag:
            raise Conflict("its secrets were stored under another secret.key; put that file back") from None


def copy_variables(connection: Connection, from_id: str, to_seq: int) -> None:
    """Gives one job's env file to another job of the same owner."""
    sealed = connection.scalar(select(job_secrets.c.sealed).join(jobs).where(jobs.c.id == from_id))
    if sealed is not None:
        connection.execute(insert(job_secrets), {"job": to_seq, "sealed": sealed})


def all_secret_names(connection: Connection) -> list[str]:
    return sorted(set(connection.scalars(select(secrets.c.name))))


def jobs_with_attempt_secrets(connection: Connection) -> set[int]:
    return set(connection.scalars(select(attempt_secrets.c.job)))


def discard_all(connection: Connection) -> None:
    """Deletes everything that is encrypted, for when the key has been lost."""
    for table in (secrets, environments, attempt_secrets, job_secrets):
        connection.execute(delete(table))


def delete_secrets(connection: Connection, owner: str) -> None:
    connection.execute(delete(secrets).where(secrets.c.owner == owner))


def unpin(connection: Connection, seqs: Sequence[int]) -> None:
    if seqs:
        connection.execute(delete(attempt_secrets).where(attempt_secrets.c.job.in_(seqs)))


def list_secrets(connection: Connection, owner: str) -> Sequence[Row[Any, Any]]:
    query = select(secrets.c.name, secrets.c.updated_at).filter_by(owner=owner)
    return connection.execute(query.order_by(secrets.c.name)).all()


def delete_secret(connection: Connection, owner: str, name: str) -> None:
    if not connection.execute(delete(secrets).filter_by(owner=owner, name=name)).rowcount:
        raise NotFound(f"there is no secret {quote(name)}; see `rota secret ls`")
