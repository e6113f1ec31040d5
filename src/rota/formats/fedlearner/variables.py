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
from rota.formats.fedlearner.values import TemplateError, Values, checked
from rota.formats.translation import Translation
from rota.spec.yaml.document import KeyPath
from rota.spec.yaml.scalars import as_text
from rota.text import quote, suggest

NO_VALUE = ("", "undefined")
"""Fedlearner's editor saves `undefined` for a field that was never filled in."""
_MAX_PARAM_LENGTH = 1000
_TYPES = {"NUMBER": (int, float), "BOOL": (bool,), "LIST": (list,), "OBJECT": (dict,), "CODE": (dict,)}


@dataclass(frozen=True)
class Setting:
    param: str
    """The param has the variable's name or, where that is ambiguous, JOB.NAME."""
    value: Any
    is_unset: bool
    may_be_a_param: bool


def settings_of(
    work: Translation, config: Config, root: KeyPath, given: dict[str, Any], values: Values
) -> dict[str | None, dict[str, Setting]]:
    """Returns the variables of each job. The workflow's own are under None."""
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
            except TemplateError as error:
                if chosen in given:
                    raise InvalidInput(f"--param {quote(chosen)[1:-1]}: {error}") from None
                work.refuse(here, str(error))
            if is_a_key := isinstance(value, str) and "PRIVATE KEY-----" in value:
                advice = "mount it from a volume"
                work.warn(here, f"is a private key, which all who see the job can read; {advice}")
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
        raise TemplateError(f"expected JSON for {what}, not {quote(text)}") from None
    return value


def _is_plain(value: Any) -> bool:
    """Excludes text with `$`, which Kubernetes may expand in a manifest but not in a reference's value."""
    return isinstance(value, str) and "$" not in value and len(value) <= _MAX_PARAM_LENGTH


def _value(variable: Variable, given: Any, values: Values) -> Any:
    kind, value = variable.value_type, variable.typed_value
    if given is not None or value is None:
        value = str(as_text(variable.value if given is None else given))
        if kind != "STRING" and value:
            value = parsed(value, f"a variable of the type {kind}")
            if type(value) not in _TYPES[kind]:
                raise TemplateError(f"expected a value of the type {kind}, not {quote(as_text(value))}")
    checked(as_text(value))
    return _archive(value or {}, values) if kind == "CODE" else value


def _archive(files: Any, values: Values) -> str:
    """Packs files into a tar.gz with no timestamps, so that the same files always give the same job."""
    if not (isinstance(files, dict) and all(isinstance(text, str | None) for text in files.values())):
        raise TemplateError("expected code as a mapping of paths to their text")
    with tarfile.open(fileobj=(packed := BytesIO()), mode="w") as archive:
        for path, text in files.items():
            data, entry = (text or "").encode(), tarfile.TarInfo(path)
            values.spend(len(data) + 3 * tarfile.BLOCKSIZE)
            entry.size, entry.type = len(data), tarfile.DIRTYPE if text is None else tarfile.REGTYPE
            entry.mode = 0o755 if text is None else 0o644
            archive.addfile(entry, BytesIO(data))
    return "base64://" + base64.b64encode(gzip.compress(packed.getvalue(), 6, mtime=0)).decode()
