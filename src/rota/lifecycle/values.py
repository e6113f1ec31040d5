"""Keeps what tasks print as `::value`, each with its type, and hands it on as it was printed."""

from collections.abc import Mapping
from typing import Any

from rota.lifecycle.facts import MAX_VALUES
from rota.lifecycle.model import Job
from rota.lifecycle.status import JobStatus
from rota.metrics.markers import MASK
from rota.spec.yaml.scalars import as_text, parse_typed_text


def add(job: Job, texts: Mapping[str, str]) -> None:
    typed = {name: _typed(text) for name, text in texts.items()}
    job.values = dict(list((job.values | typed).items())[:MAX_VALUES])
    earlier = {name: text for name, text in job.status.spellings.items() if name not in texts}
    parsed = (name for name, value in typed.items() if name in job.values and not isinstance(value, str))
    respelled = {name: texts[name] for name in parsed if as_text(typed[name]) != texts[name]}
    job.status.spellings = earlier | respelled


def as_printed(values: Mapping[str, Any], status: JobStatus) -> dict[str, Any]:
    """Returns a job's values, with text in place of each one whose number would be spelled otherwise."""
    return {**values, **status.spellings}


def holds_a_secret(job: Job, name: str) -> bool:
    """Returns whether part of that value was masked in the log, from which it is read."""
    return bool(job.secret_variables) and MASK in str(job.values.get(name))


def _typed(text: str) -> object:
    if len(text) > 1 and text[0] == text[-1] == '"':
        return text[1:-1]
    # A program that prints 0.950 means a number, where a person who types 1.10 may mean a version.
    return parse_typed_text(text, 0.0 if "." in text else None)
