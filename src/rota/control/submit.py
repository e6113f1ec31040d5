"""Submitting. A submission is checked whole before any of it is stored."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import PurePath
from typing import Any, NamedTuple, TypeVar

from rota.control import env_files, inputs, privacy, storing, supplies, terms
from rota.control.access import Caller
from rota.control.desk import Desk
from rota.control.drafts import Draft, JobRequest, Origin
from rota.control.engine import Engine
from rota.control.storing import Parcel, require_secrets
from rota.errors import CodeRequired, Conflict, Forbidden, InvalidInput, NotFound, Unavailable
from rota.lifecycle.model import Job
from rota.store import templates
from rota.store.jobs import Submission
from rota.wire import Findings, Git, Receipt

_Result = TypeVar("_Result")


class Application(NamedTuple):
    caller: Caller
    requests: Sequence[JobRequest]
    origin: Origin
    key: str | None = None
    """An idempotency key for all the requests together."""


def submit(engine: Engine, application: Application) -> list[Receipt]:
    """All the jobs are stored, or none."""
    with within_rate(engine, application.caller, len(application.requests)):
        return _store_alone(engine, application)


def submit_each(engine: Engine, applications: Sequence[Application]) -> Sequence[list[Receipt] | Exception]:
    """As `submit` would for each of them, but in one commit if it can."""
    desk = _outcome_of(Desk, engine, applications[0].caller)
    if isinstance(desk, Exception):
        return [desk] * len(applications)

    def checked(application: Application) -> Parcel:
        with within_rate(engine, application.caller, len(application.requests)):
            return _parcel_of(Desk(engine, application.caller, desk.queues), application)

    parcels = [_outcome_of(checked, each) for each in applications]
    good = [parcel for parcel in parcels if isinstance(parcel, Parcel)]
    together = _outcome_of(storing.commit, good) if good else []
    receipts = iter(() if isinstance(together, Exception) else together)
    outcomes: list[list[Receipt] | Exception] = []
    for application, parcel in zip(applications, parcels, strict=True):
        if isinstance(parcel, Exception):
            outcomes.append(parcel)
        elif not isinstance(together, Exception):
            outcomes.append(next(receipts))
        elif len(good) == 1 or isinstance(together, Unavailable):
            outcomes.append(together)
        else:
            # The fault may be another's, and the failed commit has changed its drafts.
            outcomes.append(_outcome_of(_store_alone, engine, application))
    return outcomes


@contextmanager
def within_rate(engine: Engine, caller: Caller, count: int) -> Iterator[None]:
    """A submission that is only asked for its code will come again, so it counts as one."""
    if not caller.is_owner:
        engine.submissions.spend(caller.name, count)
    try:
        yield
    except CodeRequired:
        engine.submissions.spend(caller.name, 1 - count)
        raise


def checked_draft(
    engine: Engine, caller: Caller, request: JobRequest, origin: Origin
) -> tuple[Job, list[str]]:
    """The job that a submission would store, and its warnings."""
    with within_rate(engine, caller, 1):
        desk = Desk(engine, caller)
        draft = _draft_of(desk, request, origin)
    if draft.steps:
        raise InvalidInput(
            "a workflow's jobs are rendered only as they start; `rota check --json` prints them"
        )
    if draft.job.pact:
        draft.warn(["this is only this site's part, without the tunnel's addresses"])
        if not draft.job.spec.roles:
            raise InvalidInput("no role runs at this site, and each site renders its own")
    with engine.stores.database.read() as connection:
        require_secrets(engine, connection, draft, draft.secrets)
        terms.hold_for_review(engine, connection, desk.queues, [draft.job])
    supplies.require(None, caller.name, [draft])
    return draft.job, draft.warnings


def check(engine: Engine, caller: Caller, request: JobRequest) -> Findings:
    """What a submission would be refused for, but for its code, inputs and env files."""
    try:
        with within_rate(engine, caller, 1):
            draft = _draft_of(Desk(engine, caller), request, Origin())
        with engine.stores.database.read() as connection:
            for each in draft.runnable:
                require_secrets(engine, connection, each, draft.secrets)
    except (InvalidInput, NotFound, Conflict, Forbidden) as error:
        return Findings(problems=str(error).splitlines(), warnings=[], code=[], inputs=[], env_files=[])
    code = {path for each in (draft, *draft.steps) for path in each.loaded.spec.code_paths}
    return Findings(
        problems=[],
        warnings=draft.warnings,
        code=sorted(code),
        inputs=list(draft.loaded.local_inputs),
        env_files=list(draft.loaded.env_files),
    )


def _outcome_of(work: Callable[..., _Result], *arguments: object) -> _Result | Exception:
    try:
        return work(*arguments)
    except Exception as error:
        return error


def _store_alone(engine: Engine, application: Application) -> list[Receipt]:
    return storing.commit([_parcel_of(Desk(engine, application.caller), application)])[0]


def _parcel_of(desk: Desk, application: Application) -> Parcel:
    _, requests, origin, key = application
    drafts = [_draft_of(desk, request, origin, position) for position, request in enumerate(requests)]
    for position, draft in enumerate(drafts if key else ()):
        # A key is one line, so no other submission's is the same as these.
        draft.key, draft.fellows = f"{key}\n{position}" if position else key, len(drafts) - 1
    storing.complete(parcel := Parcel(desk, drafts, origin.environment if desk.inherits else None))
    return parcel


def _draft_of(desk: Desk, request: JobRequest, origin: Origin, position: int = 0) -> Draft:
    published: dict[str, Any] = {}
    left_out: list[str] = []
    if request.template:
        request, published, left_out = _from_template(desk, request, request.template)
    reading = desk.read(request, position)
    git = Git(**request.git.model_dump()) if request.git else None  # type: ignore[typeddict-item]
    submission = Submission(request.filename, reading.source, git)
    draft = desk.draft(reading.document, request.model_copy(update=vars(reading.given)), submission)
    draft.warn([*left_out, *reading.warnings])
    draft.secrets, draft.is_one_tree = reading.secrets, reading.folder is not None
    for each in (draft, *draft.steps):
        spec = each.loaded.spec
        each.codes = (
            dict.fromkeys(spec.code_paths, request.folder)
            if reading.folder
            else request.digests_of(spec.code_paths)
        )
        if spec.code is not None and not spec.role_code:
            each.job.code = each.codes[spec.code]
        elif desk.inherits and not each.job.has_own_folder:
            each.job.workdir = origin.workdir
        origins = _origins_of(request, each)
        if origins and desk.inherits and origin.environment is not None:
            each.job.inputs = each.job.inputs | {"code_origins": origins}
        if each.job.pact and spec.role_code:
            each.job.pact = each.job.pact.model_copy(update={"code_origins": origins})
    for each in draft.runnable:
        inputs.attach(desk, each, request, in_place=desk.inherits and bool(origin.workdir), kept=published)
        env_files.attach(each, request)
        # A template must not choose which of the submitter's files are read.
        if request.template and each.job.spec.env_file != request.overrides.get("env_file"):
            env_files.go_without(each, "a template does not hold the values of its `env_file`")
    return draft


def _origins_of(request: JobRequest, draft: Draft) -> dict[str, str]:
    given, paths = request.code_origins, draft.loaded.spec.code_paths
    if request.folder and "." in given:
        return {path: str(PurePath(given["."], path)) for path in paths}
    return {path: given[path] for path in paths if path in given}


def _from_template(
    desk: Desk, request: JobRequest, reference: str
) -> tuple[JobRequest, dict[str, Any], list[str]]:
    """Returns the whole request, the inputs that were published with the template, and any warnings."""
    if request.source is not None or request.spec is not None or "code" in request.overrides:
        raise InvalidInput("a template brings its own spec and code; give only params and overrides")
    with desk.engine.stores.database.read() as connection:
        template = templates.find(connection, reference)
        codes = templates.code_of(connection, template)
    published, warnings = {}, []
    for path, digest in list(codes.items()):
        codes[path], more = privacy.tree_for(desk.engine.stores, digest, template.owner, desk.caller.name)
        warnings += more
    for source, placed in template.about.get("inputs", {}).items():
        if source not in inputs.named_by_flags(request):
            published[source], more = inputs.shared(desk, placed, template.owner)
            warnings += more
    filename, labels = f"template:{template.name}", {"template": f"{template.name}@{template.version}"}
    overrides = {"name": template.about["name"]} | request.overrides
    overrides["labels"] = labels | own if isinstance(own := overrides.get("labels", {}), dict) else own
    given = {
        "source": template.source,
        "filename": filename,
        "codes": codes,
        "overrides": overrides,
        "git": None,
    }
    return request.model_copy(update=given), published, warnings
