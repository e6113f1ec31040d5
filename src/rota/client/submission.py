"""Sends jobs to the server, and their code and inputs only if the server does not have them."""

import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from rota.client.environment import inheritance, not_inherited
from rota.client.transport import Transport, path_of
from rota.errors import CodeRequired, InvalidInput
from rota.snapshot.repository import repository_of
from rota.spec.source import job_named_by, read_source
from rota.text import quote
from rota.wire import Git, Preview, Receipt, TemplateInfo

if TYPE_CHECKING:
    from rota.client.supplies import Supplier
    from rota.spec.models import JobSpec

    JobLike = str | os.PathLike[str] | Mapping[str, Any] | JobSpec

_TEMPLATE = "template:"
_MOST_QUESTIONS = 4
"""The server asks for a folder's path or digest, then for its content, and once more if it needs a review."""


def variation(
    params: Mapping[str, Any] | None = None,
    overrides: Mapping[str, Any] | None = None,
    idempotency_key: str | None = None,
    param_texts: Mapping[str, str] | None = None,
) -> dict[str, Any]:
    return {
        "params": dict(params or {}),
        "param_texts": dict(param_texts or {}),
        "overrides": _with_absolute_paths(overrides or {}),
        # With a key, a request whose answer was lost can be sent again.
        "idempotency_key": os.urandom(16).hex() if idempotency_key is None else idempotency_key,
    }


def _with_absolute_paths(overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Paths in overrides start from the current folder, while those in a job file start from that file."""

    def absolute(given: object) -> object:
        path = os.fspath(given) if isinstance(given, os.PathLike) else given
        if not isinstance(path, str) or not path.strip() or "://" in path or job_named_by(path) is not None:
            return path
        return str(_path_from(_current_folder(), path))

    changed = dict(overrides)
    if isinstance(inputs := overrides.get("inputs"), Mapping):
        changed["inputs"] = {name: absolute(source) for name, source in inputs.items()}
    if "env_file" in overrides:
        changed["env_file"] = absolute(overrides["env_file"])
    return changed


def _path_from(base: Path, written: str) -> Path:
    return Path(os.path.abspath(base / os.path.expanduser(written.replace("\\", "/"))))


def _current_folder() -> Path:
    try:
        return Path.cwd()
    except FileNotFoundError:
        raise InvalidInput("the current folder has been deleted; change to another") from None


@dataclass
class Draft:
    request: dict[str, Any]
    folder: Path
    """What a relative `code`, input or `env_file` starts from."""
    warnings: list[str] = field(default_factory=list)
    is_folder: bool = False
    """The folder, or zip, is the whole job."""
    code_folders: dict[str, Path] = field(default_factory=dict)
    """Where each `code` that has been supplied lies, by how it is written."""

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
        return _path_from(base, written)

    def path_of(self, written: str) -> Path:
        """Returns where an input or an env file lies."""
        return _path_from(self.folder, written)

    @property
    def named_by_flags(self) -> list[str]:
        """The inputs and the env file in its overrides."""
        overrides = self.request["overrides"]
        inputs = overrides.get("inputs")
        named = [overrides.get("env_file"), *(inputs.values() if isinstance(inputs, dict) else ())]
        return [each for each in named if isinstance(each, str) and os.path.isabs(each) and "\0" not in each]

    def left_out_of(self, code: Path, left_out: Iterable[str], places: Iterable[str]) -> frozenset[Path]:
        """Returns what a snapshot leaves out: inputs, env files, and links where inputs will be."""
        paths = [self.path_of(each) for each in (*left_out, *self.named_by_flags)]
        links = (code / place for place in places if os.path.islink(code / place))
        return frozenset([*paths, *(Path(os.path.realpath(path)) for path in paths), *links])


class Submission:
    def __init__(self, transport: Transport, drafts: Sequence[Draft]) -> None:
        self._transport = transport
        self._drafts = drafts
        self._commits: dict[Path | None, Git | None] = {None: None}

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
        if self._transport.is_personal and receipts:
            receipts[0]["warnings"] += not_inherited(self._transport.home)
        return receipts

    def publish(self, name: str) -> TemplateInfo:
        (draft,) = self._drafts
        return cast(TemplateInfo, self._post(path_of("templates", name), draft.request))

    def clone(self, job_id: str) -> Receipt:
        """The draft holds only what changes, whose inputs and env file are supplied as a submission's are."""
        (draft,) = self._drafts
        receipt: Receipt = self._post(path_of("jobs", job_id, "clone"), draft.request)
        receipt["warnings"] += draft.warnings
        return receipt

    def _origin(self) -> dict[str, Any]:
        here = _current_folder()
        git = self._git_at(here)
        for draft in self._drafts:
            draft.request["git"] = git
        if self._transport.is_personal and not self._transport.shares(here):
            raise InvalidInput(
                f"this home's jobs run on {self._transport.other_machine()}, and {here} is on this machine's "
                "own disk; submit from a folder that both have, or from there"
            )
        if not self._transport.is_personal:
            return {}
        return {"workdir": str(here), "environment": inheritance(self._transport.home)}

    def _post(self, path: str, body: dict[str, Any]) -> Any:
        for draft in self._drafts:
            if draft.is_folder:
                self._supplier.supply_folder(draft)
        for _ in range(_MOST_QUESTIONS):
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
                if names_folders and folder.is_dir() and _printable(str(folder)) == str(folder):
                    draft.request.setdefault("code_origins", {})[written] = str(folder)
        return self._transport.call("POST", path, body)

    @cached_property
    def _supplier(self) -> "Supplier":
        from rota.client.supplies import Supplier

        return Supplier(self._transport, self._drafts)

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
