"""Sends jobs to the server, and their code and inputs only if the server does not have them."""

import os
import warnings
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from rota.client import git
from rota.client.draft import Draft, current_folder, printable
from rota.client.environment import inheritance, not_inherited
from rota.client.transport import Transport, path_of
from rota.errors import CodeRequired, InvalidInput
from rota.snapshot.repository import repository_of
from rota.text import quote
from rota.wire import Git, Preview, SubmitResult, TemplateInfo

if TYPE_CHECKING:
    from rota.client.missing_uploads import Supplier

_MAX_ROUNDS = 4
"""The server asks for a folder's path or digest, then for its content, and once more if it needs a review."""


class Submission:
    def __init__(self, transport: Transport, drafts: Sequence[Draft]) -> None:
        self._transport = transport
        self._drafts = drafts
        self._commits: dict[Path | None, Git | None] = {None: None}

    def preview(self) -> Preview:
        (draft,) = self._drafts
        draft.request |= self._origin()
        return cast(Preview, self._post("/previews", draft.request))

    def send(self, idempotency_key: str | None = None) -> list[SubmitResult]:
        """Submits the drafts. A key stands for all of them together, in place of their own."""
        batch = {"jobs": [draft.request for draft in self._drafts], **self._origin()}
        if idempotency_key is not None:
            batch["idempotency_key"] = idempotency_key
            for draft in self._drafts:
                del draft.request["idempotency_key"]
        results: list[SubmitResult] = self._post("/batches", batch)
        for draft, result in zip(self._drafts, results, strict=True):
            result["warnings"] += draft.warnings + _local_files(result)
        if self._transport.is_personal and results:
            results[0]["warnings"] += not_inherited(self._transport.home)
        return results

    def publish(self, name: str) -> TemplateInfo:
        (draft,) = self._drafts
        return cast(TemplateInfo, self._post(path_of("templates", name), draft.request))

    def clone(self, job_id: str) -> SubmitResult:
        """Clones a job. The draft holds the changes, whose inputs and env file are supplied as usual."""
        (draft,) = self._drafts
        result: SubmitResult = self._post(path_of("jobs", job_id, "clone"), draft.request)
        result["warnings"] += draft.warnings
        return result

    def _origin(self) -> dict[str, Any]:
        here = current_folder()
        commit = self._git_at(here)
        for draft in self._drafts:
            draft.request["git"] = commit
        if not self._transport.is_personal:
            return {}
        if not self._transport.shares(here):
            raise InvalidInput(
                f"this home's jobs run on {self._transport.other_machine()}, and {here} is on this machine's "
                "own disk; submit from a folder that both have, or from there"
            )
        return {"workdir": str(here), "environment": inheritance(self._transport.home)}

    def _post(self, path: str, body: dict[str, Any]) -> Any:
        for draft in self._drafts:
            if draft.is_folder:
                self._supplier.supply_folder(draft)
        for _ in range(_MAX_ROUNDS):
            try:
                return self._call(path, body)
            except CodeRequired as required:
                self._supplier.supply(required.details)
        return self._call(path, body)

    def _call(self, path: str, body: dict[str, Any]) -> Any:
        for draft in self._drafts:
            names_folders = self._transport.is_personal or len(draft.code_folders) > 1
            for written, folder in draft.code_folders.items():
                draft.request["git"] = self._git_at(folder)
                if names_folders and folder.is_dir() and printable(str(folder)) == str(folder):
                    draft.request.setdefault("code_origins", {})[written] = str(folder)
        return self._transport.call("POST", path, body)

    @cached_property
    def _supplier(self) -> "Supplier":
        # Only a job with files needs the modules that hash and upload them.
        from rota.client.missing_uploads import Supplier

        return Supplier(self._transport, self._drafts)

    def _git_at(self, path: Path) -> Git | None:
        repository = repository_of(path)
        if repository and repository not in self._commits:
            self._commits[repository] = git.state_of(repository)
        return self._commits[repository]


def warn_about(results: Sequence[SubmitResult]) -> None:
    for message in dict.fromkeys(message for result in results for message in result["warnings"]):
        warnings.warn(message, stacklevel=3)


def _local_files(result: SubmitResult) -> list[str]:
    commands = (each.split() if isinstance(each, str) else each for each in result["commands"])
    words = (word.strip("'\";") for command in commands for word in command)
    return [
        f"the command names {quote(word)}, a file on this machine, but the job has no `code`; add `code: .`"
        for word in dict.fromkeys(words)
        if not os.path.isabs(word) and os.path.isfile(word)
    ]
