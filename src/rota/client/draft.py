"""Turns a job file, a folder, a template or a dict into the request that submits it."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rota.errors import InvalidInput
from rota.spec.yaml.source import job_named_by, read_source

if TYPE_CHECKING:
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
        return str(_path_from(current_folder(), path))

    changed = dict(overrides)
    if isinstance(inputs := overrides.get("inputs"), Mapping):
        changed["inputs"] = {name: absolute(source) for name, source in inputs.items()}
    if "env_file" in overrides:
        changed["env_file"] = absolute(overrides["env_file"])
    return changed


def _path_from(base: Path, written: str) -> Path:
    return Path(os.path.abspath(base / os.path.expanduser(written.replace("\\", "/"))))


def current_folder() -> Path:
    try:
        return Path.cwd()
    except FileNotFoundError:
        raise InvalidInput("the current folder has been deleted; change to another") from None


@dataclass
class Draft:
    request: dict[str, Any]
    folder: Path
    """A relative `code`, input or `env_file` starts from this folder."""
    warnings: list[str] = field(default_factory=list)
    is_folder: bool = False
    """The folder, or zip, is the whole job."""
    code_folders: dict[str, Path] = field(default_factory=dict)
    """Each supplied `code`, as it is written, maps to its folder."""

    @classmethod
    def of(cls, job: "JobLike", varied: dict[str, Any], name: str = "job") -> "Draft":
        if isinstance(job, str) and job.startswith(_TEMPLATE):
            return cls({"template": job.removeprefix(_TEMPLATE), **varied}, Path())
        if isinstance(job, str | os.PathLike):
            path = Path(job)
            if folder := _job_folder(path):
                return cls({"filename": printable(str(folder)), **varied}, folder, is_folder=True)
            return cls({"source": read_source(path), "filename": printable(str(path)), **varied}, path.parent)
        if isinstance(job, Mapping):
            return cls({"spec": dict(job), "filename": name, **varied}, Path())
        if not hasattr(job, "model_dump"):
            raise InvalidInput(f"expected a path, a dict or a rota.JobSpec, not {type(job).__name__}")
        return cls.of(job.model_dump(mode="json", exclude_unset=True), varied, name)

    def code_path(self, written: str) -> Path:
        base = Path() if "code" in self.request["overrides"] and not self.is_folder else self.folder
        return _path_from(base, written)

    def path_of(self, written: str) -> Path:
        return _path_from(self.folder, written)

    @property
    def named_by_flags(self) -> list[str]:
        """Returns the paths of the inputs and the env file in the overrides."""
        overrides = self.request["overrides"]
        inputs = overrides.get("inputs")
        named = [overrides.get("env_file"), *(inputs.values() if isinstance(inputs, dict) else ())]
        return [each for each in named if isinstance(each, str) and os.path.isabs(each) and "\0" not in each]

    def left_out_of(self, code: Path, left_out: Iterable[str], places: Iterable[str]) -> frozenset[Path]:
        """Returns what a snapshot leaves out: inputs, env files, and links where inputs will be."""
        paths = [self.path_of(each) for each in (*left_out, *self.named_by_flags)]
        links = (code / place for place in places if os.path.islink(code / place))
        return frozenset([*paths, *(Path(os.path.realpath(path)) for path in paths), *links])


def _job_folder(path: Path) -> Path | None:
    """Returns the folder or zip that a path stands for, or None for a job file."""
    is_folder = os.path.isdir(path)
    if not (is_folder or (path.name.startswith("meta.") and any(path.parent.glob("*/config/config_fed_*")))):
        return path if path.suffix.lower() == ".zip" else None
    from rota.formats.folders import find_meta, stands_for_its_folder

    if not is_folder:
        return path.parent if stands_for_its_folder(path.name, os.listdir(path.parent)) else None
    # This refuses a folder that was named by mistake before all of it is read.
    metas = [*path.glob("meta.*"), *path.glob("*/meta.*")]
    find_meta(str(path), [str(each.relative_to(path)) for each in metas])
    return path


def printable(text: str) -> str:
    return text.encode(errors="replace").decode()
