"""Compares environment variables. No secret's value is shown, and only an owner learns that two differ."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress

from sqlalchemy import Connection

from rota.backends.credentials import credentials_in, looks_random
from rota.control.comparison import specs
from rota.control.comparison.rows import Cell, row_of
from rota.control.identity.permissions import Caller
from rota.errors import Conflict, NotFound
from rota.inherited import is_task_variable
from rota.lifecycle.model import Job
from rota.spec.secret_names import names_a_secret
from rota.store.stores import Stores
from rota.wire.comparison import ComparedRow

_OF_THE_SESSION = re.compile(
    r"_|PWD|OLDPWD|SHLVL|COLUMNS|LINES|DISPLAY|WINDOWID|STY|GPG_TTY|LS_COLORS|ROTA_(BYTES|CONDITIONS)"
    r"|(SSH|TMUX|TERM|XDG_SESSION|DBUS|VSCODE|ITERM|GNOME_TERMINAL)(_.*)?"
)
"""These variables differ between any two terminals."""
_LONG_WORD = re.compile(r"[A-Za-z0-9+]{20,}")
_MIN_SECRET_CHARS = 4
_STORED = Cell("(stored secret)", "(stored secret)")


def compare(stores: Stores, caller: Caller, jobs: Sequence[Job]) -> tuple[list[ComparedRow], list[str]]:
    """Returns the rows, and notes on what they leave out."""
    is_own = all(job.owner == caller.name for job in jobs)
    own: list[dict[str, str]] = [{} for _ in jobs]
    inherited: list[dict[str, str] | None] = [None for _ in jobs]
    secrets: set[str] = set()
    with stores.database.read() as connection:
        if is_own:
            own = [_own_values(stores, connection, job) for job in jobs]
        # Only the holder of the server's own token hands down an environment, and may use it again.
        if is_own and caller.is_owner:
            inherited = [_inherited(stores, connection, job) for job in jobs]
            secrets = _secrets(stores, connection, jobs, own)
    shells = [each or {} for each in inherited] if all(inherited) else [{} for _ in jobs]
    declared = [specs.variables_of(job) for job in jobs]
    names = {name for each in (*declared, *own, *(job.spec.secret_names for job in jobs)) for name in each}

    def cells(name: str) -> list[Cell | None]:
        numbers: dict[str, int] = {}
        found: list[Cell | None] = []
        for job, written, sealed, shell in zip(jobs, declared, own, shells, strict=True):
            text = written.get(name, sealed.get(name, shell.get(name)))
            if name in job.spec.secret_names and name not in sealed:
                found.append(_STORED)
                continue
            if text and name not in written and (name in sealed or _may_be_secret(name, text, secrets)):
                text = f"(hidden value {numbers.setdefault(text, len(numbers) + 1)})"
            found.append(None if text is None else Cell(text, text))
        return found

    changing = {name for shell in shells for name in shell if len({each.get(name) for each in shells}) > 1}
    changing = {name for name in changing if not (_OF_THE_SESSION.fullmatch(name) or is_task_variable(name))}
    rows = [row_of(name, cells(name)) for name in sorted(names | changing)]
    return rows, _notes(jobs, is_own=is_own, has_shells=all(inherited))


def _notes(jobs: Sequence[Job], *, is_own: bool, has_shells: bool) -> list[str]:
    notes = []
    if any(job.spec.secret_names for job in jobs):
        notes.append("The values of stored secrets are not compared.")
    if not is_own:
        notes.append("Private files, env files and the contents of inputs are compared only for their owner.")
    if not has_shells and any(job.environment for job in jobs):
        notes.append("The variables that tasks inherited from the submitter's shell are not compared.")
    return notes


def _own_values(stores: Stores, connection: Connection, job: Job) -> dict[str, str]:
    """Returns the values of the job's env file, unless they were lost with the server's key."""
    with suppress(NotFound, Conflict):
        return stores.vault.variables(connection, job.seq, job.owner)
    return {}


def _inherited(stores: Stores, connection: Connection, job: Job) -> dict[str, str] | None:
    with suppress(NotFound, Conflict):
        return stores.vault.environment(connection, job.environment) if job.environment else None
    return None


def _secrets(
    stores: Stores, connection: Connection, jobs: Sequence[Job], own: Sequence[dict[str, str]]
) -> set[str]:
    """Returns the values that the jobs' logs mask."""
    found = {
        text
        for job, values in zip(jobs, own, strict=True)
        for name, text in values.items()
        if name not in job.unmasked_variables
    }
    for owner, name in {(job.secrets_owner, name) for job in jobs for name in job.spec.secret_names}:
        with suppress(NotFound, Conflict):
            found.update(stores.vault.secrets(connection, owner, [name]).values())
    return {text for text in found if len(text) >= _MIN_SECRET_CHARS}


def _may_be_secret(name: str, text: str, secrets: Collection[str]) -> bool:
    """A shell holds keys that Rota was never told of, and people paste a comparison into a chat."""
    is_random = not text.startswith("/") and any(map(looks_random, _LONG_WORD.findall(text)))
    return bool(
        names_a_secret(name) or is_random or credentials_in(text) or any(each in text for each in secrets)
    )
