"""Finds the credentials within a structured secret, which a program may print once it has parsed the whole.

Supervisors load this, so it imports little.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from urllib.parse import unquote, unquote_plus

_SIGN_IN = re.compile(r"(?:://|^)([^\s:/@]{0,256}+)(?::(?!//)([^\s\"]{1,512}?))?@(?![^\s/?,\"]{0,512}@)")
_SCHEME = re.compile(r"\b(?:Bearer|Basic|Token) ([^\s\"']++)", re.IGNORECASE)
_FIELD = re.compile(
    r"(?:pass(?:word|wd|phrase|code)?|pwd|secret|token|key|sig(?:nature)?|auth|credentials?)$", re.IGNORECASE
)
_CERTAIN_FIELD = re.compile(
    r"pass(?:word|wd|phrase|code)$|pwd$|secret|(?:^|[_.-])pass$|^token$"
    r"|(?:api|access|account|auth|private|refresh|session)[_-]?(?:key|token)$",
    re.IGNORECASE,
)
"""Any other field, such as `sort_key` or `pad_token`, counts only if its value looks random."""
_NAME = re.compile(r"(?<![\w.-])([\w.-]++)[\"']?[ \t]{0,8}+[=:][ \t]{0,8}+")
_MAX_FIELDS = 200
"""Values may overlap, and each is looked for in the whole secret, so this bounds the work."""
_QUOTED = re.compile(r"""'((?:\\.|[^'\\]){1,512})'|"((?:\\.|[^"\\]){1,512})"|\{((?:\}\}|[^}]){1,512})\}""")
_IN_A_QUERY, _IN_A_LIST = re.compile(r"[^\s&#\"]{1,2048}"), re.compile(r"[^;\r\n]{1,2048}")
_UP_TO_THE_NEXT = re.compile(r"[^\r\n]{1,2048}?(?=,? [\w.-]{1,64} ?=|,[\w.-]{1,64}=|[\r\n]|$)")
_BREAK = re.compile(r"[0-9]+|[a-z][A-Z]")
_TOO_PLAIN = re.compile(r"[A-Za-z]{1,5}|[0-9.]{1,8}")
_USUAL_WORDS = {
    *("password", "secret", "changeme", "example", "default", "disabled", "enabled", "required"),
    *("postgres", "postgresql", "mariadb", "mongodb", "rabbitmq", "mlflow", "optuna", "airflow"),
    *("localhost", "development", "staging", "production", "testing", "training", "validation"),
    *("accuracy", "precision", "recall", "reward", "python", "pytorch", "docker"),
}


def looks_random(word: str, breaks: int = 4) -> bool:
    """A random word often changes between digits and cases, and `resnet50pretrained` seldom does."""
    return len(_BREAK.findall(word)) >= breaks


def credentials_in(secret: str) -> set[str]:
    """Returns passwords and tokens. One that is also an ordinary word is returned with its context."""
    found: set[str] = set()
    for text, field in _texts(secret):
        for value, in_place in [(text, "")] if _is_credential(field, text) else _credentials(text):
            # A password that is also the user's or the database's name is printed as that.
            as_names = f"/{value}:", f"@{value}", f"/{value}?"
            is_a_name = value.isalpha() and any(each in secret for each in as_names)
            is_ordinary = is_a_name or _TOO_PLAIN.fullmatch(value) or value.lower() in _USUAL_WORDS
            found.add(in_place if is_ordinary else value)
    return found - {""}


def _texts(secret: str) -> list[tuple[str, str]]:
    """Returns the strings of a JSON document with their fields' names, or else the secret itself."""
    texts: list[tuple[str, str]] = []

    def collect(pairs: list[tuple[str, object]]) -> None:
        for name, value in pairs:
            for each in value if isinstance(value, list) else [value]:
                if isinstance(each, str):
                    # JSON can spell half of a surrogate pair, which no log holds.
                    texts.append((each.encode(errors="replace").decode(), name))

    with suppress(ValueError, RecursionError):
        json.loads(secret, object_pairs_hook=collect)
    return texts or [(secret, "")]


def _is_credential(field: str, value: str) -> bool:
    if not _FIELD.search(field):
        return False
    return bool(_CERTAIN_FIELD.search(field)) or (_is_token(value) and not value.startswith("/"))


def _is_token(value: str) -> bool:
    return len(value) >= 8 and looks_random(value, 3)


def _credentials(text: str) -> Iterator[tuple[str, str]]:
    """Yields each credential by itself, and as it stands in the text."""
    for user, password in _SIGN_IN.findall(text)[:_MAX_FIELDS]:
        if password and "@sha256:" not in text:
            yield from ((each, f":{password}@") for each in (password, unquote(password)))
        if len(user) >= 16 and _is_token(user):
            yield user, ""
    yield from ((token, "") for token in _SCHEME.findall(text)[:_MAX_FIELDS] if _is_token(token))
    names = (name for name in _NAME.finditer(text) if _FIELD.search(name[1]))
    for name in islice(names, _MAX_FIELDS):
        yield from ((each, name[0] + each) for each in _values_after(name) if _is_credential(name[1], each))


def _values_after(name: re.Match[str]) -> Iterator[str]:
    text, at = name.string, name.end()
    if quoted := _QUOTED.match(text, at):
        written = quoted[quoted.lastindex or 0]
        yield from (written, written.replace("}}", "}") if quoted[3] else re.sub(r"\\(.)", r"\1", written))
    elif text.endswith(("?", "&"), 0, name.start()):
        if value := _IN_A_QUERY.match(text, at):
            yield from (value[0], unquote(value[0]), unquote_plus(value[0]))
    else:
        # A semicolon or a space may end the value, or be part of it.
        values = (each.match(text, at) for each in (_IN_A_LIST, _UP_TO_THE_NEXT))
        yield from (value[0].strip() for value in values if value)
