"""Which files are private."""

import base64
import hashlib
import io
import json

import pytest
from cryptography.hazmat.primitives import serialization as forms
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

from rota.snapshot.private import PrivateFiles, has_private_name
from rota.snapshot.tree import Entry

KEY = ec.generate_private_key(ec.SECP256R1())
PEM = KEY.private_bytes(forms.Encoding.PEM, forms.PrivateFormat.PKCS8, forms.NoEncryption()).decode()


def private_of(files, *links, is_saved=True, originals=()):
    entries = [
        Entry(path, "file", len(data), hashlib.sha256(data).hexdigest() if is_saved else "")
        for path, data in files.items()
    ]
    private = PrivateFiles([*entries, *links], lambda entry: io.BytesIO(files[entry.path]), originals)
    return {entry.path for entry in entries if private.includes(entry)}


def test_names():
    private = [".env", "a/.env.local", "prod.env", ".ENV", ".envrc", "a/.netrc", ".aws/credentials", "id_rsa"]
    public = [
        ".env.example",
        "sample.env",
        "env.py",
        ".environment",
        ".env/bin/x",
        "id_rsa.pub",
        "credentials",
    ]
    assert [path for path in private + public if has_private_name(path)] == private


def test_keys_in_every_form_under_any_name():
    keys = [KEY, rsa.generate_private_key(65537, 2048), ed25519.Ed25519PrivateKey.generate()]
    plain, locked = forms.NoEncryption(), forms.BestAvailableEncryption(b"word")
    written = [key.private_bytes(forms.Encoding.PEM, forms.PrivateFormat.OpenSSH, plain) for key in keys]
    for key in keys:
        for form in [forms.PrivateFormat.PKCS8, forms.PrivateFormat.TraditionalOpenSSL][
            : 1 if key is keys[2] else 2
        ]:
            written += [key.private_bytes(forms.Encoding.PEM, form, lock) for lock in (plain, locked)]
            written.append(key.private_bytes(forms.Encoding.DER, form, plain))
    texts = [
        PEM.replace("\n", "\r\n"),
        PEM.replace("PRIVATE KEY-----\n", "PGP PRIVATE KEY BLOCK-----\nVersion: 2\n\n"),
        json.dumps({"type": "service_account", "private_key": PEM}),
        "KEY = (\n" + "".join(f"    {line!r}\n" for line in PEM.splitlines(keepends=True)) + ")",
        f"user:\n  client-key-data: {base64.b64encode(PEM.encode()).decode()}",
    ]
    files = {f"{at}.txt": data for at, data in enumerate(written + [text.encode() for text in texts])}
    assert private_of(files) == private_of(files, is_saved=False) == set(files)


def test_public_keys_and_code_that_handles_keys_are_not_private():
    form = forms.PublicFormat.SubjectPublicKeyInfo
    files = {
        "key.pem": KEY.public_key().public_bytes(forms.Encoding.PEM, form),
        "key.der": KEY.public_key().public_bytes(forms.Encoding.DER, form),
        "parse.py": f'START = "-----BEGIN PRIVATE KEY-----"\nCOMMIT = "{"a" * 40}"'.encode(),
        "README": b"-----BEGIN RSA PRIVATE KEY-----\n...\n-----END RSA PRIVATE KEY-----",
    }
    assert private_of(files) == set()


@pytest.mark.parametrize("is_saved", [True, False])
def test_copies_and_the_targets_of_links_are_private_but_not_empty_files(is_saved):
    original = Entry(".env", "file", 6, hashlib.sha256(b"KEY=1\n").hexdigest())
    files = {"copy": b"KEY=1\n", "other": b"KEY=2\n", "conf/prod": b"A=1\n", "empty.env": b"", "init.py": b""}
    link = Entry("app/.env", "link", content="../conf/prod")
    assert private_of(files, link, is_saved=is_saved, originals=[original]) == {
        "copy",
        "conf/prod",
        "empty.env",
    }
