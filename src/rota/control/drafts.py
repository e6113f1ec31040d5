"""A submission before it is stored: as it is asked for, and as the jobs that it becomes."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from rota.formats.reading import Given
from rota.lifecycle.model import Job
from rota.spec.fields import Line, VariableName
from rota.spec.loading import LoadedJob
from rota.spec.models import NativeSpec
from rota.spec.source import MAX_FILE_BYTES
from rota.store.jobs import Submission

NoNul = Annotated[str, Field(pattern=r"^[^\x00]*$")]
Digest = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
_AbsolutePath = Annotated[str, Field(pattern=r"^/[^\x00]*$", max_length=4096)]


class GitState(BaseModel):
    model_config = ConfigDict(extra="forbid")

    commit: Line
    branch: Line | None = None
    dirty: bool = False


class StoredInput(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)

    tree: Digest
    file: Annotated[NoNul, Field(max_length=1024)] | None = None
    """Its path in the tree, if the input is one file."""


class InputInPlace(BaseModel):
    """A folder or file on the server's own machine. Only the personal server's owner can give one."""

    model_config = ConfigDict(extra="forbid")

    path: _AbsolutePath


class Variation(BaseModel):
    """What a submission or a clone sets beside the job itself."""

    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)

    params: dict[str, Any] = {}
    param_texts: dict[str, str] = {}
    """Params as typed on a command line. Their types are read from their spelling."""
    overrides: dict[str, Any] = {}
    """Top-level keys of the job file, `cpu`, `memory` and `gpu`, and `secret`, which adds to `secrets`."""
    inputs: dict[str, StoredInput | InputInPlace] = {}
    """What each folder or file in the job's `inputs` holds, by how it is written."""
    env_files: dict[str, dict[VariableName, str] | Annotated[str, Field(max_length=MAX_FILE_BYTES)]] = {}
    """The variables or the text of each `env_file`, by how it is written. No route ever shows them."""
    stdin: Digest | None = None
    """A tree whose file `stdin` is the standard input of every task."""
    idempotency_key: Line | None = None
    """A second submission with the same key returns the first job."""

    @property
    def given(self) -> Given:
        return Given(self.params, self.param_texts, self.overrides)


class JobRequest(Variation):
    source: str | None = None
    """The text of a job file, Rota's or another system's. Give this, `spec`, `template` or only `code`."""
    spec: dict[str, Any] | None = None
    template: Line | None = None
    """NAME for its latest version, or NAME@VERSION."""
    filename: Annotated[NoNul, Field(max_length=4096)] = "job"
    """What messages call the file."""
    code: Digest | None = None
    """The digest of the uploaded code, if the job has `code`. Alone, it is an NVFlare job's folder."""
    codes: dict[str, Digest] = {}
    """The same by each `code` as it is written, for a workflow that has several."""
    code_origins: dict[str, _AbsolutePath] = {}
    """The folder that each `code` was read from. A remote client sends it only if there are several."""
    git: GitState | None = None

    def digests_of(self, paths: Iterable[str]) -> dict[str, str | None]:
        return {path: self.codes.get(path) or (None if self.codes else self.code) for path in paths}

    @property
    def is_inline(self) -> bool:
        return self.template is None and (self.source is not None or self.spec is not None)

    @property
    def folder(self) -> str | None:
        """The digest of a tree that is the whole job."""
        is_alone = self.source is None and self.spec is None and self.template is None
        return self.digests_of(["."])["."] if is_alone else None


class Origin(BaseModel):
    """Where the submitter stands. Only the personal server's own client sends it."""

    model_config = ConfigDict(extra="forbid")

    workdir: _AbsolutePath | None = None
    environment: dict[Annotated[str, Field(pattern=r"^[^\x00=]+$")], NoNul] | None = None


@dataclass
class Draft:
    loaded: LoadedJob
    job: Job
    submission: Submission
    key: str | None = None
    steps: list["Draft"] = field(default_factory=list)
    """Of a workflow."""
    codes: dict[str, str | None] = field(default_factory=dict)
    """The digest of each `code` as it is written, until they have become the job's tree."""
    secrets: dict[str, str] = field(default_factory=dict)
    """Those that its file held, to be stored with it."""
    is_one_tree: bool = False
    """Each `code` is a folder within the tree that `codes` names."""
    fellows: int = 0
    """How many other jobs its key stands for."""
    supplied: set[str] = field(default_factory=set)
    """The names of the inputs that its request supplied. The submitter must have stored those trees."""
    has_new_stdin: bool = False
    """Its request supplied its piped input, so the submitter must have stored that too."""
    may_use_paths: bool = False
    """Its tasks can read inputs in place, unless it is held for a review."""
    variables: dict[str, str] | None = field(default=None, repr=False)
    """The values of its env file, once they are known."""

    @property
    def runnable(self) -> list["Draft"]:
        """Those that will run, or make trials."""
        return [each for each in self.steps or [self] if not each.job.is_final]

    @property
    def warnings(self) -> list[str]:
        return [warning for each in (self, *self.steps) for warning in each.loaded.warnings][:100]

    @property
    def by_name(self) -> dict[str, Job]:
        return {each.job.name: each.job for each in self.steps or [self]}

    @cached_property
    def fingerprint(self) -> str:
        jobs = (each.job for each in (self, *self.steps))
        what = [
            (_as_first_released(job.spec), job.code, job.workdir, job.outputs)
            + ((job.pact.whole,) if job.pact else ())
            + tuple(job.inputs[key] for key in ("placed", "stdin", "variables") if key in job.inputs)
            for job in jobs
        ]
        whole = [what, self.submission.cloned_from, *([self.fellows] if self.fellows else ())]
        return hashlib.sha256(json.dumps(whole).encode()).hexdigest()

    def warn(self, warnings: list[str]) -> None:
        for warning in warnings:
            self.loaded.warnings.append(warning)
            self.job.note(self.job.submitted_at, "warning", warning)


def _as_first_released(spec: NativeSpec) -> dict[str, Any]:
    """Leaves out the later keys that it does not set, so that a stored idempotency key still matches."""
    return spec.model_dump(mode="json", exclude=set() if spec.wait_for_reviews else {"wait_for_reviews"})
