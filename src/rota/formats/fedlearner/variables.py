"""A template's variables, with the values that the file or `--param` gives them."""

import base64
import gzip
import json
import tarfile
from collections import Counter
from dataclasses import dataclass
from io import BytesIO
from typing import Any

from rota.errors import InvalidInput
from rota.formats.fedlearner.fields import Config, Variable
from rota.formats.fedlearner.values import Mistake, Values, checked
from rota.formats.translation import Translation
from rota.spec.document import KeyPath
from rota.spec.scalars import as_text
from rota.text import quote, suggest

NO_VALUE = ("", "undefined")
"""The second is what Fedlearner's editor saves for a field that was never filled in."""
_LONGEST_PARAM = 1000
_TYPES = {"NUMBER": (int, float), "BOOL": (bool,), "LIST": (list,), "OBJECT": (dict,), "CODE": (dict,)}


@dataclass(frozen=True)
class Setting:
    param: str
    """Its name or, where that is not enough, JOB.NAME."""
    value: Any
    is_unset: bool
    may_be_a_param: bool


def settings_of(
    work: Translation, config: Config, root: KeyPath, given: dict[str, Any], values: Values
) -> dict[str | None, dict[str, Setting]]:
    """By job. The workflow's own are under None."""
    owners: dict[str | None, tuple[KeyPath, list[Variable]]] = {None: (root, config.variables)}
    for at, job in enumerate(config.job_definitions):
        owners[job.name] = (*root, "job_definitions", at), job.variables
    counts = Counter(name for _, variables in owners.values() for name in {each.name for each in variables})
    of_the_workflow = {each.name for each in config.variables}
    is_paired = any(job.is_federated for job in config.job_definitions)
    found: dict[str | None, dict[str, Setting]] = {owner: {} for owner in owners}
    spellings = set(counts)
    for owner, (path, variables) in owners.items():
        for at, variable in enumerate(variables):
            name, here = variable.name, (*path, "variables", at)
            spellings.add(in_full := f"{owner}.{name}" if owner else name)
            chosen = in_full if in_full in given or name in of_the_workflow else name
            if name in found[owner]:
                work.warn((*here, "name"), f"{quote(name)} is there twice, and the last one counts")
            try:
                value = _value(variable, given.get(chosen), values)
            except Mistake as error:
                if chosen in given:
                    raise InvalidInput(f"--param {quote(chosen)[1:-1]}: {error}") from None
                work.refuse(here, str(error))
            if is_a_key := isinstance(value, str) and "PRIVATE KEY-----" in value:
                work.warn(
                    here, "is a private key, which all who see the job can read; mount it from a volume"
                )
            # Another site can learn and set a param, so only what Fedlearner lets it write may be one.
            is_open = not is_paired or variable.access_mode == "PEER_WRITABLE"
            found[owner][name] = Setting(
                name if counts[name] == 1 else in_full,
                value,
                is_unset=chosen not in given and value in NO_VALUE and variable.is_required,
                may_be_a_param=is_open and _is_plain(value) and not is_a_key,
            )
    for name in given.keys() - spellings:
        advice = suggest(name, sorted(spellings), "variables")
        raise InvalidInput(f"--param {quote(name)[1:-1]}: the template has no such variable; {advice}")
    return found


def parsed(text: str, what: str) -> Any:
    try:
        value = json.loads(text, strict=False)
        checked(json.dumps(value, ensure_ascii=False, allow_nan=False))
    except (ValueError, RecursionError):
        raise Mistake(f"expected JSON for {what}, not {quote(text)}") from None
    return value


def _is_plain(value: Any) -> bool:
    """Kubernetes may expand a `$` in a manifest, but not in what a reference brings."""
    return isinstance(value, str) and "$" not in value and len(value) <= _LONGEST_PARAM


def _value(variable: Variable, given: Any, values: Values) -> Any:
    kind, value = variable.value_type, variable.typed_value
    if given is not None or value is None:
        value = str(as_text(variable.value if given is None else given))
        if kind != "STRING" and value:
            value = parsed(value, f"a variable of the type {kind}")
            if type(value) not in _TYPES[kind]:
                raise Mistake(f"expected a value of the type {kind}, not {quote(as_text(value))}")
    checked(as_text(value))
    return _archive(value or {}, values) if kind == "CODE" else value


def _archive(files: Any, values: Values) -> str:
    """It holds no times, so that the same files always give the same job."""
    if not (isinstance(files, dict) and all(isinstance(text, str | None) for text in files.values())):
        raise Mistake("expected code as a mapping of paths to their text")
    with tarfile.open(fileobj=(packed := BytesIO()), mode="w") as archive:
        for path, text in files.items():
            data, entry = (text or "").encode(), tarfile.TarInfo(path)
            values.spend(len(data) + 3 * tarfile.BLOCKSIZE)
            entry.size, entry.type = len(data), tarfile.DIRTYPE if text is None else tarfile.REGTYPE
            entry.mode = 0o755 if text is None else 0o644
            archive.addfile(entry, BytesIO(data))
    return "base64://" + base64.b64encode(gzip.compress(packed.getvalue(), 6, mtime=0)).decode()
