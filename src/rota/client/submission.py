"""Sends jobs to the server, and their code only if the server does not have it."""

import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from rota.client.environment import inheritance
from rota.client.transport import Transport, path_of
from rota.errors import CodeRequired, InvalidInput
from rota.snapshot.repository import repository_of
from rota.spec.source import read_source
from rota.text import quote
from rota.wire import Git, Preview, Receipt, TemplateInfo

if TYPE_CHECKING:
    from rota.client.code import Code
    from rota.spec.models import JobSpec

    JobLike = str | os.PathLike[str] | Mapping[str, Any] | JobSpec

_TEMPLATE = "template:"


def variation(
    params: Mapping[str, Any] | None = None,
    overrides: Mapping[str, Any] | None = None,
    idempotency_key: str | None = None,
    param_texts: Mapping[str, str] | None = None,
) -> dict[str, Any]:
    return {
        "params": dict(params or {}),
        "param_texts": dict(param_texts or {}),
        "overrides": dict(overrides or {}),
        # With a key, a request whose answer was lost can be sent again.
        "idempotency_key": os.urandom(16).hex() if idempotency_key is None else idempotency_key,
    }


@dataclass
class Draft:
    request: dict[str, Any]
    folder: Path
    """What a relative `code` starts from."""
    warnings: list[str] = field(default_factory=list)
    is_folder: bool = False
    """The folder, or zip, is the whole job."""

    @classmethod
    def of(cls, job: "JobLike", varied: dict[str, Any], name: str = "job") -> "Draft":
        if isinstance(job, str) and job.startswith(_TEMPLATE):
            return cls({"template": job.removeprefix(_TEMPLATE), **varied}, Path())
        if isinstance(job, str | os.PathLike):
            path = Path(job)
            if folder := _job_folder(path):
                return cls({"filename": _printable(str(folder)), **varied}, folder, is_folder=True)
            return cls(
                {"source": read_source(path), "filename": _printable(str(path)), **varied}, path.parent
            )
        if isinstance(job, Mapping):
            return cls({"spec": dict(job), "filename": name, **varied}, Path())
        if not hasattr(job, "model_dump"):
            raise InvalidInput(f"expected a path, a dict or a rota.JobSpec, not {type(job).__name__}")
        return cls.of(job.model_dump(mode="json", exclude_unset=True), varied, name)

    def code_path(self, written: str) -> Path:
        base = Path() if "code" in self.request["overrides"] and not self.is_folder else self.folder
        return Path(os.path.abspath(base / os.path.expanduser(written.replace("\\", "/"))))


class Submission:
    def __init__(self, transport: Transport, drafts: Sequence[Draft]) -> None:
        self._transport = transport
        self._drafts = drafts
        self._commits: dict[Path | None, Git | None] = {None: None}
        self._code: dict[Path, Code] = {}

    def preview(self) -> Preview:
        (draft,) = self._drafts
        draft.request |= self._origin()
        return cast(Preview, self._post("/previews", draft.request))

    def send(self, idempotency_key: str | None = None) -> list[Receipt]:
        """A key stands for all the drafts together, in place of their own."""
        batch = {"jobs": [draft.request for draft in self._drafts], **self._origin()}
        if idempotency_key is not None:
            batch["idempotency_key"] = idempotency_key
            for draft in self._drafts:
                del draft.request["idempotency_key"]
        receipts: list[Receipt] = self._post("/batches", batch)
        for draft, receipt in zip(self._drafts, receipts, strict=True):
            receipt["warnings"] += draft.warnings + _local_files(receipt)
        return receipts

    def publish(self, name: str) -> TemplateInfo:
        (draft,) = self._drafts
        return cast(TemplateInfo, self._post(path_of("templates", name), draft.request))

    def _origin(self) -> dict[str, Any]:
        try:
            here = Path.cwd()
        except FileNotFoundError:
            raise InvalidInput("the current folder has been deleted; change to another") from None
        git = self._git_at(here)
        for draft in self._drafts:
            draft.request["git"] = git
        return {"workdir": str(here), "environment": inheritance()} if self._transport.is_personal else {}

    def _post(self, path: str, body: dict[str, Any]) -> Any:
        self._supply_folders()
        # The server asks for code twice at most: first for its digest, and then for its content.
        for _ in range(2):
            try:
                return self._transport.call("POST", path, body)
            except CodeRequired as required:
                self._supply(required.details["missing"])
        return self._transport.call("POST", path, body)

    def _supply_folders(self) -> None:
        """Nothing of one that is no job is uploaded."""
        for draft in self._drafts:
            if draft.is_folder:
                from rota.client.code import Code

                path, name = draft.code_path("."), draft.request["filename"]
                code = self._code[path] = Code(path, name, private=self._transport.home.path)
                with code.as_a_job() as folder:
                    folder.read_meta()
                draft.warnings += code.warnings
                draft.request["codes"] = {".": code.digest() or code.upload(self._transport)}
                self._note_origin(draft, ".", path)

    def _supply(self, missing: list[dict[str, Any]]) -> None:
        from rota.client.code import Code

        digests: dict[Path, str] = {}
        for item in missing:
            draft = self._drafts[item["position"]]
            path = draft.code_path(item["path"])
            if path not in self._code:
                code = self._code[path] = Code(path, item["where"], private=self._transport.home.path)
                draft.warnings += code.warnings
                digests[path] = code.digest() or code.upload(self._transport)
            elif path not in digests:
                digests[path] = self._code[path].upload(self._transport)
            draft.request.setdefault("codes", {})[item["path"]] = digests[path]
            self._note_origin(draft, item["path"], path)

    def _note_origin(self, draft: Draft, written: str, path: Path) -> None:
        draft.request["git"] = self._git_at(path)
        if self._transport.is_personal and path.is_dir() and _printable(str(path)) == str(path):
            draft.request.setdefault("code_origins", {})[written] = str(path)

    def _git_at(self, path: Path) -> Git | None:
        repository = repository_of(path)
        if repository and repository not in self._commits:
            from rota.client import git

            self._commits[repository] = git.state_of(repository)
        return self._commits[repository]


def warn_about(receipts: Sequence[Receipt]) -> None:
    for message in dict.fromkeys(message for receipt in receipts for message in receipt["warnings"]):
        warnings.warn(message, stacklevel=3)


def _job_folder(path: Path) -> Path | None:
    """The folder or zip that a path stands for, if it is no job file."""
    is_folder = os.path.isdir(path)
    if not (is_folder or (path.name.startswith("meta.") and any(path.parent.glob("*/config/config_fed_*")))):
        return path if path.suffix.lower() == ".zip" else None
    from rota.formats.folders import find_meta, stands_for_its_folder

    if not is_folder:
        return path.parent if stands_for_its_folder(path.name, os.listdir(path.parent)) else None
    # Before all of a folder is read that was named by mistake.
    find_meta(
        str(path), [str(each.relative_to(path)) for top in ("", "*/") for each in path.glob(f"{top}meta.*")]
    )
    return path


def _printable(text: str) -> str:
    return text.encode(errors="replace").decode()


def _local_files(receipt: Receipt) -> list[str]:
    words = (
        word.strip("'\";")
        for each in receipt["commands"]
        for word in (each.split() if isinstance(each, str) else each)
    )
    return [
        f"the command names {quote(word)}, a file on this machine, but the job has no `code`; add `code: .`"
        for word in dict.fromkeys(words)
        if not os.path.isabs(word) and os.path.isfile(word)
    ]
