import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, NamedTuple

from pydantic import Field

from rota.control.identity.permissions import Caller
from rota.formats.reading import Given
from rota.lifecycle.federated_model import Digest
from rota.lifecycle.model import Job
from rota.spec.fields import Line, StrictModel, VariableName
from rota.spec.loading import LoadedJob
from rota.spec.models import NativeSpec
from rota.spec.yaml.source import MAX_FILE_BYTES
from rota.store.jobs.unit_of_work import Submission

NoNul = Annotated[str, Field(pattern=r"^[^\x00]*$")]
_AbsolutePath = Annotated[str, Field(pattern=r"^/[^\x00]*$", max_length=4096)]


class GitState(StrictModel):
    commit: Line
    branch: Line | None = None
    dirty: bool = False


class StoredInput(StrictModel):
    tree: Digest
    file: Annotated[NoNul, Field(max_length=1024)] | None = None
    """If the input is one file, this is its path in the tree."""


class InputInPlace(StrictModel):
    """A folder or file on the server's own machine. Only the personal server's owner can give one."""

    path: _AbsolutePath


class RunOptions(StrictModel):
    """The options that a submission or a clone sets beside the job file."""

    params: dict[str, Any] = {}
    param_texts: dict[str, str] = {}
    """Params as typed on a command line. Their types are read from their spelling."""
    overrides: dict[str, Any] = {}
    """Top-level keys of the job file, `cpu`, `memory` and `gpu`, and `secret`, which adds to `secrets`."""
    inputs: dict[str, StoredInput | InputInPlace] = {}
    """The content of each folder or file in the job's `inputs`, by its path as the job file writes it."""
    env_files: dict[str, dict[VariableName, str] | Annotated[str, Field(max_length=MAX_FILE_BYTES)]] = {}
    """The variables or the text of each `env_file`, by its path as written. No route ever shows them."""
    stdin: Digest | None = None
    """A tree whose file `stdin` is the standard input of every task."""
    idempotency_key: Line | None = None
    """A second submission with the same key returns the first job."""
    replace_service: bool = True
    """If false, a service is refused with a 409 where it would replace a running one of its name."""

    @property
    def given(self) -> Given:
        return Given(self.params, self.param_texts, self.overrides)


class JobRequest(RunOptions):
    source: str | None = None
    """The text of a job file, Rota's or another system's. Give this, `spec`, `template` or only `code`."""
    spec: dict[str, Any] | None = None
    template: Line | None = None
    """NAME for its latest version, or NAME@VERSION."""
    filename: Annotated[NoNul, Field(max_length=4096)] = "job"
    """The name by which messages refer to the file."""
    code: Digest | None = None
    """The digest of the uploaded code, if the job has `code`. Alone, it is an NVFlare job's folder."""
    codes: dict[str, Digest] = {}
    """The digest of each `code`, by its path as written, for a workflow that has several."""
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
        """Returns the digest of a tree that is the whole job."""
        is_alone = self.source is None and self.spec is None and self.template is None
        return self.digests_of(["."])["."] if is_alone else None


class Origin(StrictModel):
    """The submitter's folder and variables. Only the personal server's own client sends them."""

    workdir: _AbsolutePath | None = None
    environment: dict[Annotated[str, Field(pattern=r"^[^\x00=]+$")], NoNul] | None = None


class SubmitRequest(NamedTuple):
    caller: Caller
    requests: Sequence[JobRequest]
    origin: Origin
    key: str | None = None
    """This idempotency key covers all the requests together."""


@dataclass
class NewJob:
    loaded: LoadedJob
    job: Job
    job_file: Submission
    key: str | None = None
    steps: list["NewJob"] = field(default_factory=list)
    codes: dict[str, str | None] = field(default_factory=dict)
    """Each `code`, as it is written, maps to its digest until they have become the job's tree."""
    secrets: dict[str, str] = field(default_factory=dict)
    """The values of these secrets were in the job file."""
    is_one_tree: bool = False
    """Each `code` is a folder within the tree that `codes` names."""
    batch_size: int = 1
    """The idempotency key covers this many jobs."""
    supplied: set[str] = field(default_factory=set)
    """The request supplied the inputs with these names. The submitter must have stored those trees."""
    has_new_stdin: bool = False
    """The request supplied the piped input, so the submitter must have stored that too."""
    may_use_paths: bool = False
    """The tasks can read inputs in place, unless the job is held for a review."""
    may_replace: bool = True
    """A service may replace the running one of its name."""
    variables: dict[str, str] | None = field(default=None, repr=False)
    """The variables are those of the env file, and None until they are known."""

    @property
    def runnable(self) -> list["NewJob"]:
        """Returns the jobs that will run or make trials: this one, or the open steps of a workflow."""
        return [each for each in self.steps or [self] if not each.job.is_final]

    @property
    def warnings(self) -> list[str]:
        return [warning for each in (self, *self.steps) for warning in each.loaded.warnings][:100]

    @property
    def by_name(self) -> dict[str, Job]:
        return {each.job.name: each.job for each in self.steps or [self]}

    @property
    def is_federated(self) -> bool:
        return any(each.job.federation_spec for each in self.steps or [self])

    def fingerprint(self) -> str:
        """Digests what the job runs, so that a repeat can be told from another job with the same key."""
        jobs = (each.job for each in (self, *self.steps))
        what = [
            (_as_first_released(job.spec), job.code, job.workdir, job.outputs)
            + ((job.federation_spec.whole,) if job.federation_spec else ())
            + tuple(job.inputs[key] for key in ("placed", "stdin", "variables") if key in job.inputs)
            for job in jobs
        ]
        whole = [what, self.job_file.cloned_from, *([self.batch_size - 1] if self.batch_size > 1 else ())]
        return hashlib.sha256(json.dumps(whole).encode()).hexdigest()

    def warn(self, warnings: list[str]) -> None:
        for warning in warnings:
            self.loaded.warnings.append(warning)
            self.job.note(self.job.submitted_at, "warning", warning)


def _as_first_released(spec: NativeSpec) -> dict[str, Any]:
    """Leaves out newer keys that the spec does not set, so that a stored idempotency key still matches."""
    return spec.model_dump(mode="json", exclude=set() if spec.wait_for_reviews else {"wait_for_reviews"})
