from typing import Annotated

from pydantic import AfterValidator, Field

from rota.spec.fields import Line, reads

MAX_PATTERNS = 200


def _checked(written: str) -> str:
    negation, pattern = ("!", written[1:]) if written.startswith("!") else ("", written)
    pattern = pattern.strip().replace("\\", "/")
    if pattern.startswith(("/", "~", "$")) or ".." in pattern.split("/"):
        raise ValueError("must be inside the working folder; write a relative path such as out or '*.csv'")
    if not pattern:
        raise ValueError("names nothing; write a path such as out, or '!out/tmp' to leave one out")
    return negation + pattern


def _as_list(value: object) -> object:
    return [part.strip() for part in value.split(",")] if isinstance(value, str) else value


Outputs = Annotated[
    list[Annotated[Line, AfterValidator(_checked)]],
    Field(max_length=MAX_PATTERNS),
    reads(_as_list, str | list[str]),
]
