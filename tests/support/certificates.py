"""An authority that exists for one test, and a server's certificate from it."""

import subprocess

from tests.support import needs


def new_certificate_command():
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
    return [needs.program("openssl"), "req", "-x509", *key]


def make_certificate(folder, names):
    """Returns the paths of the authority's certificate, the server's, and the server's key."""
    new = new_certificate_command()
    authority = [
        "-subj",
        "/CN=authority",
        "-keyout",
        "ca.key",
        "-out",
        "ca.pem",
        "-addext",
        "keyUsage=keyCertSign",
    ]
    server = [
        "-subj",
        "/CN=server",
        "-keyout",
        "tls.key",
        "-out",
        "tls.crt",
        "-CA",
        "ca.pem",
        "-CAkey",
        "ca.key",
    ]
    server += ["-addext", f"subjectAltName={names}", "-addext", "basicConstraints=CA:FALSE"]
    for arguments in (authority, server):
        subprocess.run([*new, *arguments], cwd=folder, check=True, capture_output=True)
    return [str(folder / name) for name in ("ca.pem", "tls.crt", "tls.key")]
