import re
from pathlib import PurePosixPath
from typing import Annotated

from pydantic import AfterValidator

from rota.spec.fields import Line, Text, parse_text, reads
from rota.spec.units import describe
from rota.spec.yaml.source import job_named_by
from rota.text import quote

MAX_INPUTS = 100


def _checked_source(source: str) -> str:
    if not source.strip() or job_named_by(source) == "":
        raise ValueError("names nothing; write a folder or file such as ../data, or job:NAME")
    if re.match("[A-Za-z][A-Za-z0-9+.-]*://", source):
        raise ValueError("is a URL, which Rota does not fetch; download it in `setup`, or name a folder here")
    return source


def _path_from(key: object) -> str:
    written = parse_text(key)
    path = PurePosixPath(written.strip().replace("\\", "/"))
    if not path.parts or path.is_absolute() or ".." in path.parts or str(path).startswith(("~", "$")):
        advice = "write one such as data or data/train"
        raise ValueError(f"{quote(written)} is not a path inside the working folder; {advice}")
    if any(len(part.encode()) > 255 for part in path.parts):
        raise ValueError(f"the path {quote(written)} is too long; shorten it")
    return str(path)


def _by_path(value: object) -> dict[str, object]:
    if not isinstance(value, dict):
        raise ValueError(f"expected lines such as `data: ../datasets/cifar`, not {describe(value)}")
    if len(value) > MAX_INPUTS:
        raise ValueError(f"a job may have {MAX_INPUTS} inputs at most; name a folder that holds them")
    sources: dict[str, object] = {}
    for key, source in value.items():
        if (path := _path_from(key)) in sources:
            raise ValueError(f"names the path {quote(path)} twice; keep one of them")
        sources[path] = source
    for path in sources:
        for parent in map(str, PurePosixPath(path).parents):
            if parent in sources:
                raise ValueError(f"{quote(path)} is inside the input {quote(parent)}; put it beside that")
    return sources


Inputs = Annotated[
    dict[Line, Annotated[Text, AfterValidator(_checked_source)]], reads(_by_path, dict[str, str])
]
