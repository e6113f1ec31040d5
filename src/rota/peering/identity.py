"""Identifies a site. Its permanent key signs a descriptor that names its current TLS certificates."""

import base64
import hashlib
import json
import os
import ssl
import tempfile
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import Annotated, Self

from cryptography import x509
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.asymmetric.types import PrivateKeyTypes
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from rota.errors import InvalidInput
from rota.lifecycle.federated_model import Digest, Message
from rota.spec.addresses import Domain, HostAndPort
from rota.spec.fields import SiteName

LIFETIME = timedelta(days=365)
_CLOCK_SKEW = timedelta(days=1)
_INVITATION = "rota-invitation-"
_Pem = Annotated[str, Field(max_length=16_384)]


def fingerprint_of(key: str) -> str:
    """Returns a short hash of a key, for people to compare."""
    text = hashlib.sha256(bytes.fromhex(key)).hexdigest()[:32]
    return "-".join(text[at : at + 4] for at in range(0, len(text), 4))


class SiteDescriptor(Message):
    """A descriptor publishes a site's name, address and certificates. Validation checks the signature."""

    name: SiteName
    domain: Domain
    address: HostAndPort | None
    """The address is None if the site only dials out."""
    key: Digest
    serial: int
    """A descriptor with a higher serial replaces this one."""
    server: _Pem
    client: _Pem
    signature: Annotated[str, Field(pattern="^[0-9a-f]{128}$")]

    @model_validator(mode="after")
    def _is_signed(self) -> Self:
        try:
            key = Ed25519PublicKey.from_public_bytes(bytes.fromhex(self.key))
            key.verify(bytes.fromhex(self.signature), _signed_part(self.model_dump()))
        except InvalidSignature:
            raise ValueError("its signature is not its key's") from None
        try:
            self.expires_at  # noqa: B018
            # OpenSSL is the stricter reader, and one context holds the certificates of all peers.
            _trust(ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), [self.client])
        except (ssl.SSLError, x509.InvalidVersion):
            raise ValueError("its certificate cannot be read") from None
        return self

    @cached_property
    def expires_at(self) -> float:
        return min(_leaf(pem).not_valid_after_utc for pem in (self.server, self.client)).timestamp()

    @property
    def fingerprint(self) -> str:
        return fingerprint_of(self.key)

    def has_certificate(self, certificate: bytes | None, *, as_server: bool) -> bool:
        own = _leaf(self.server if as_server else self.client)
        return certificate == own.public_bytes(serialization.Encoding.DER)


class Credential(BaseModel):
    chain: str
    key: str

    @property
    def leaf(self) -> str:
        return _leaf(self.chain).public_bytes(serialization.Encoding.PEM).decode()


class Identity(BaseModel):
    """Holds this site's descriptor and its private keys. The vault encrypts it in the database."""

    model_config = ConfigDict(serialize_by_alias=True, validate_by_name=True)

    descriptor: Annotated[SiteDescriptor, Field(alias="card")]
    secret: str
    listen: str | None
    server: Credential
    client: Credential
    is_external: Annotated[bool, Field(alias="is_brought")]
    """An administrator supplied the certificates, so Rota does not renew them."""

    @classmethod
    def make(
        cls,
        earlier: "Identity | None",
        credentials: tuple[Credential, Credential],
        *,
        name: str,
        domain: str,
        address: str | None,
        listen: str | None,
        is_external: bool,
    ) -> Self:
        secret = earlier.secret if earlier else os.urandom(32).hex()
        key, (server, client) = Ed25519PrivateKey.from_private_bytes(bytes.fromhex(secret)), credentials
        # The serial follows the clock, so that a restored site can still replace its descriptor.
        serial = max(earlier.descriptor.serial + 1 if earlier else 0, int(datetime.now(UTC).timestamp()))
        fields = {"name": name, "domain": domain, "address": address, "serial": serial}
        public_key = key.public_key().public_bytes_raw().hex()
        fields |= {"key": public_key, "server": server.leaf, "client": client.leaf}
        signature = key.sign(_signed_part(fields)).hex()
        descriptor = SiteDescriptor.model_validate(fields | {"signature": signature})
        return cls(
            descriptor=descriptor,
            secret=secret,
            listen=listen,
            server=server,
            client=client,
            is_external=is_external,
        )

    def with_credentials(self, credentials: tuple[Credential, Credential], *, is_external: bool) -> Self:
        kept = self.descriptor.model_dump(include={"name", "domain", "address"})
        return self.make(self, credentials, **kept, listen=self.listen, is_external=is_external)


class Invitation(Message):
    site: SiteName
    address: HostAndPort
    key: Digest
    secret: Digest

    def as_text(self) -> str:
        return _INVITATION + base64.b32encode(self.model_dump_json().encode()).decode().rstrip("=").lower()

    @classmethod
    def of(cls, text: str) -> "Invitation":
        """Parses an invitation. It ignores line breaks and quotes, which mail and copying add."""
        code = "".join(text.split()).strip("\ufeff'\"`<>.").lower().removeprefix(_INVITATION)
        try:
            return cls.model_validate_json(base64.b32decode(code.upper() + "=" * (-len(code) % 8)))
        except (ValueError, ValidationError):
            raise InvalidInput(
                f"that is not a whole invitation; copy all of it, from {_INVITATION}"
            ) from None


def issue(domain: str, lifetime: timedelta = LIFETIME) -> tuple[Credential, Credential]:
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    # OpenSSL looks trusted certificates up by subject, so no two may share one.
    name = x509.Name.from_rfc4514_string(f"CN={domain[:64]},OU={os.urandom(8).hex()}")
    times = now - _CLOCK_SKEW, now + lifetime
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number(), *times)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(domain)]), critical=False)
        .sign(key, hashes.SHA256())
    )
    credential = credential_of([certificate], key)
    return credential, credential


def credential_of(chain: Iterable[x509.Certificate], key: PrivateKeyTypes) -> Credential:
    pem = serialization.Encoding.PEM
    return Credential(
        chain=b"".join(each.public_bytes(pem) for each in chain).decode(),
        key=key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()).decode(),
    )


def server_context(own: Credential, trusted: Iterable[str], scratch: Path) -> ssl.SSLContext:
    """Returns the peer port's TLS context. A caller with no certificate may only exchange descriptors."""
    context = _context(ssl.PROTOCOL_TLS_SERVER, own, scratch)
    context.verify_mode, context.num_tickets = ssl.CERT_OPTIONAL, 0
    context.verify_flags = ssl.VERIFY_X509_PARTIAL_CHAIN
    _trust(context, trusted)
    return context


def client_context(own: Credential | None, scratch: Path) -> ssl.SSLContext:
    """Returns a context that verifies nothing. The caller compares the certificate with the descriptor."""
    context = _context(ssl.PROTOCOL_TLS_CLIENT, own, scratch)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context


def _context(side: ssl._SSLMethod, own: Credential | None, scratch: Path) -> ssl.SSLContext:
    context = ssl.SSLContext(side)
    context.minimum_version = ssl.TLSVersion.TLSv1_3
    if own:
        with tempfile.NamedTemporaryFile("w", dir=scratch) as file:
            file.write(own.key + own.chain)
            file.flush()
            context.load_cert_chain(file.name)
    return context


def _trust(context: ssl.SSLContext, certificates: Iterable[str]) -> None:
    for pem in certificates:
        context.load_verify_locations(cadata=_leaf(pem).public_bytes(serialization.Encoding.DER))


def _leaf(pem: str) -> x509.Certificate:
    return x509.load_pem_x509_certificate(pem.encode())


def _signed_part(fields: Mapping[str, object]) -> bytes:
    names = ("name", "domain", "address", "key", "serial", "server", "client")
    return json.dumps(["rota card", *(fields[name] for name in names)]).encode()
