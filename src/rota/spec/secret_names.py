"""Recognises names whose values are probably secrets, which no list or label should show."""

import re

_SECRET_NAME = re.compile(
    r"(KEY|TOKEN|PASS|PWD|PIN|PAT|AUTH|DSN)([_-]|$)|SECRET|PASSW|PASSPHRASE|CREDENTIAL|COOKIE|WEBHOOK|PRIVATE",
    re.I,
)


def names_a_secret(name: str) -> bool:
    return bool(_SECRET_NAME.search(name))
