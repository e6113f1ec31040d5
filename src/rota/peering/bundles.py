"""Reads certificates that an administrator supplies: PEM files, or Fedlearner's bundle of them."""

import base64
import ssl
import tarfile
import zlib
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from io import BytesIO
from itertools import pairwise
from pathlib import Path

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from rota.errors import InvalidInput, TooLarge
from rota.peering.identity import Credential, client_context, credential_of, server_context
from rota.snapshot.tars import members_of
from rota.text import format_bytes

_SIDES = ("server", "client")
_FILES = ("{0}/{0}.pem", "{0}/{0}.key", "{0}/intermediate.pem", "{0}/root.pem")
_NEEDED = [name.format(side) for side in _SIDES for name in _FILES]
_MAX_UNPACKED = 4 * 1024**2


def from_files(certificate: bytes, key: bytes) -> tuple[Credential, Credential]:
    credential = _credential({"the certificate": certificate}, "the key", key)
    return credential, credential


def from_bundle(bundle: bytes) -> tuple[Credential, Credential]:
    """Reads a tar.gz, or one in base64, as Fedlearner stores it."""
    files = _unpack(bundle)
    if missing := [name for name in _NEEDED if name not in files]:
        raise InvalidInput(f"the bundle has no {', '.join(missing)}")
    server, client = (
        _credential(
            {name: files[name] for name in _NEEDED if name.startswith(side) and name.endswith(".pem")},
            f"{side}/{side}.key",
            files[f"{side}/{side}.key"],
        )
        for side in _SIDES
    )
    return server, client


def check_handshake(server: Credential, client: Credential, scratch: Path) -> None:
    """Runs a handshake in memory, which finds what a peer's would, such as a certificate for servers only."""
    there, back = ssl.MemoryBIO(), ssl.MemoryBIO()
    try:
        dialling = client_context(client, scratch).wrap_bio(back, there)
        answering = server_context(server, [client.leaf], scratch).wrap_bio(there, back, server_side=True)
        for end in (dialling, answering) * 3:
            with suppress(ssl.SSLWantReadError):
                end.do_handshake()
    except ssl.SSLError as error:
        cause = getattr(error, "verify_message", None) or error.reason.lower().replace("_", " ")
        raise InvalidInput(
            f"these certificates cannot be used: {cause}; a site needs to be both a TLS server and a client"
        ) from None


def _unpack(bundle: bytes) -> dict[str, bytes]:
    try:
        packed = bundle if bundle.startswith(b"\x1f\x8b") else base64.b64decode(bundle)
        plain = zlib.decompressobj(wbits=31).decompress(packed, _MAX_UNPACKED)
        if len(plain) == _MAX_UNPACKED:
            raise TooLarge(
                f"the bundle holds more than {format_bytes(_MAX_UNPACKED)}; pack only the certificates"
            )
        return {
            "/".join(each.name.split("/")[-2:]): plain[each.offset_data : each.offset_data + each.size]
            for each in members_of(BytesIO(plain))
            if each.isfile() and not each.issparse() and each.name.endswith(tuple(_NEEDED))
        }
    except (ValueError, zlib.error, tarfile.TarError):
        raise InvalidInput("the bundle is not a tar.gz, nor one in base64") from None


def _credential(files: Mapping[str, bytes], key_name: str, key_pem: bytes) -> Credential:
    """Checks a key and its chain. `files` hold the chain, from the site's own certificate up."""
    chain: dict[x509.Certificate, str] = {}
    for name, content in files.items():
        try:
            for certificate in x509.load_pem_x509_certificates(content):
                chain.setdefault(certificate, name)
        except ValueError:
            raise InvalidInput(f"{name} is not a PEM certificate") from None
    try:
        key = load_pem_private_key(key_pem, None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        raise InvalidInput(f"{key_name} is not a PEM key with no passphrase") from None
    leaf = next(iter(chain))
    if leaf.public_key() != key.public_key():
        raise InvalidInput(f"{key_name} does not belong to {chain[leaf]}")
    for certificate, name in chain.items():
        if certificate.not_valid_after_utc < datetime.now(UTC):
            raise InvalidInput(f"{name} expired on {certificate.not_valid_after_utc:%Y-%m-%d}")
    for certificate, issuer in pairwise(chain):
        try:
            certificate.verify_directly_issued_by(issuer)
        except (ValueError, TypeError, InvalidSignature):
            what = "the one after it" if chain[issuer] == chain[certificate] else chain[issuer]
            raise InvalidInput(f"{chain[certificate]} was not issued by {what}") from None
    return credential_of(chain, key)
