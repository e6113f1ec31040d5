"""Lists how a secret may look in a log: as it is, escaped, or in base64.

The usual escapes leave ASCII letters and digits alone. So a secret is cut into parts, each a run of those, a
run of backslashes or one other character, and each part may have any of its spellings.
"""

import re
from binascii import b2a_base64
from collections.abc import Iterable, Iterator
from functools import lru_cache

from rota.backends.credentials import credentials_in, looks_random

MIN_SECRET_BYTES = 4
"""Masking anything shorter would shred the log, and give the secret away by what is missing."""
SHORT_NUMBER = re.compile(r"[0-9.]{1,8}")
"""A short number within a longer one is there by chance, and masking it would change a result."""
PART = re.compile(r"[A-Za-z0-9]{1,32}|\\{1,32}|.", re.DOTALL)
COLOUR = re.compile(rb"(\x1b\[[0-9;:]{0,40}[mK])")
"""A highlighter may put a colour code anywhere, so secrets are looked for in the text without them."""
_LONG_WORD = re.compile(r"[A-Za-z0-9]{16,}")
_MIN_BASE64 = 7
_BASE64_LINE = 76
_URL_SAFE = str.maketrans("+/", "-_")
_SPECIAL = {
    " ": ("+", "&nbsp;"),
    "'": ("''", "'\\''", "'\"'\"'", "'\"'\"", "'\"'", "&apos;", "&#039;"),
    '"': ('""', "&quot;"),
    "&": ("&amp;",),
    "<": ("&lt;",),
    ">": ("&gt;",),
    "\n": ("\\n", "\r\n"),
    "\r": ("\\r",),
    "\t": ("\\t",),
    "\b": ("\\b",),
    "\f": ("\\f",),
    "\x1b": ("\\e", "\\E"),
}
_SECOND_ESCAPES = [
    str.maketrans(table)
    for table in (
        {"\\": "\\\\"},
        {"\\": "\\\\", '"': '\\"'},
        {"\\": "\\\\", "'": "\\'"},
        {"\\": "\\\\\\\\", '"': '\\\\\\"'},
        {"'": "'\\''"},
        {"'": "'\"'\"'"},
        {"&": "\\u0026"},
        {"&": "&amp;", '"': "&quot;", "'": "&#x27;"},
        {each: f"%{ord(each):02X}" for each in "%\\\"'&#;+"},
    )
]


def texts_to_mask(secrets: Iterable[str]) -> list[str]:
    """Returns the secrets, and what else would give one away: credentials, lines, random words, base64."""
    texts: set[str] = set()
    for secret in {each for whole in secrets for each in (whole, *credentials_in(whole))}:
        if len(secret.encode()) < MIN_SECRET_BYTES:
            continue
        texts.update((secret.lstrip(), *map(str.strip, secret.splitlines())))
        texts.update(_in_base64(secret.strip().encode()))
        texts.add(COLOUR.sub(b"", secret.lstrip().encode()).decode())
        texts.update(word for word in _LONG_WORD.findall(secret) if looks_random(word))
    return sorted(text for text in texts if len(text.encode()) >= MIN_SECRET_BYTES)


def _in_base64(secret: bytes) -> Iterator[str]:
    """Yields the letters that depend on the secret alone, wherever it starts in the encoded text."""
    for before in range(3):
        encoded = b2a_base64(bytes(before) + secret, newline=False).decode()
        own = encoded[(before * 8 + 5) // 6 : (before + len(secret)) * 8 // 6]
        # The `base64` program wraps its lines.
        lines = [own[at : at + _BASE64_LINE] for at in range(0, 0 if before else len(own), _BASE64_LINE)]
        yield from (each for each in (own, own.translate(_URL_SAFE), *lines) if len(each) >= _MIN_BASE64)


def is_plain(part: str) -> bool:
    return part.isascii() and part.isalnum()


def spellings_of(part: str) -> tuple[bytes, ...]:
    return (part.encode(),) if is_plain(part) else _escaped(part[0], len(part))


@lru_cache(maxsize=1024)
def _escaped(character: str, count: int) -> tuple[bytes, ...]:
    """Covers Python, JSON, YAML, shells, URLs and HTML, and one of them within another."""
    code, data, wide = ord(character), character.encode(), character.encode("utf-16-be")
    once = {character, f"\\{character}", f"&#{code};", *_SPECIAL.get(character, ())}
    once.add("".join(f"\\{byte:03o}" for byte in data))
    for case in "xX":
        once |= {
            "".join(f"%{byte:02{case}}" for byte in data),
            "".join(f"\\x{byte:02{case}}" for byte in data),
            "".join(f"\\u{wide[at]:02{case}}{wide[at + 1]:02{case}}" for at in range(0, len(wide), 2)),
            f"\\x{code:02{case}}" if code < 256 else f"\\U{code:08{case}}",
            f"&#x{code:{case}};",
        }
    twice = {each.translate(table) for each in once for table in _SECOND_ESCAPES}
    return tuple(each.encode() * count for each in once | twice)
