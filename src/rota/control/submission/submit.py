"""Submits jobs: `validation` checks a submission whole, and then `commit` stores it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from rota.control.context import Context
from rota.control.identity.permissions import Caller
from rota.control.submission import queue_policy, uploads
from rota.control.submission.commit import commit, require_secrets
from rota.control.submission.models import JobRequest, Origin, SubmitRequest
from rota.control.submission.validation import SubmissionValidator, ValidatedSubmission
from rota.errors import CodeRequired, Conflict, Forbidden, InvalidInput, NotFound, Unavailable
from rota.lifecycle.model import Job
from rota.wire import CheckResult, SubmitResult

_Result = TypeVar("_Result")


def submit(context: Context, submission: SubmitRequest) -> list[SubmitResult]:
    """Stores all the jobs of the submission, or none."""
    with within_rate(context, submission.caller, len(submission.requests)):
        return _submit_alone(context, submission)


def submit_each(
    context: Context, submissions: Sequence[SubmitRequest]
) -> Sequence[list[SubmitResult] | Exception]:
    """Does what `submit` would for each submission, but in one commit if it can."""
    first = _result_or_error(SubmissionValidator, context, submissions[0].caller)
    if isinstance(first, Exception):
        return [first] * len(submissions)

    def validate(submission: SubmitRequest) -> ValidatedSubmission:
        with within_rate(context, submission.caller, len(submission.requests)):
            return SubmissionValidator(context, submission.caller, first.queues).validate(submission)

    checked = [_result_or_error(validate, each) for each in submissions]
    valid = [each for each in checked if not isinstance(each, Exception)]
    together = _result_or_error(commit, context, valid) if valid else []
    results = iter(() if isinstance(together, Exception) else together)
    outcomes: list[list[SubmitResult] | Exception] = []
    for submission, validated in zip(submissions, checked, strict=True):
        if isinstance(validated, Exception):
            outcomes.append(validated)
        elif not isinstance(together, Exception):
            outcomes.append(next(results))
        elif len(valid) == 1 or isinstance(together, Unavailable):
            outcomes.append(together)
        else:
            # The fault may be another submission's, and the failed commit has changed this one's jobs.
            outcomes.append(_result_or_error(_submit_alone, context, submission))
    return outcomes


@contextmanager
def within_rate(context: Context, caller: Caller, count: int) -> Iterator[None]:
    """Applies the rate limit. A submission that is asked for its code comes again, so it counts as one."""
    if not caller.is_owner:
        context.submissions.spend(caller.name, count)
    try:
        yield
    except CodeRequired:
        context.submissions.spend(caller.name, 1 - count)
        raise


def checked_job(
    context: Context, caller: Caller, request: JobRequest, origin: Origin
) -> tuple[Job, list[str]]:
    """Returns the job that a submission would store, and its warnings."""
    with within_rate(context, caller, 1):
        validator = SubmissionValidator(context, caller)
        new = validator.check(request, origin)
    if new.steps:
        advice = "`rota check --json` prints them"
        raise InvalidInput(f"a workflow's jobs are rendered only as they start; {advice}")
    if new.job.federation_spec:
        new.warn(["this is only this site's part, without the tunnel's addresses"])
        if not new.job.spec.roles:
            raise InvalidInput("no role runs at this site, and each site renders its own")
    with context.stores.database.read() as connection:
        require_secrets(context, connection, new, new.secrets)
        queue_policy.hold_for_review(context, connection, validator.queues, [new.job])
    uploads.require_supplied(None, caller.name, [new])
    return new.job, new.warnings


def check(context: Context, caller: Caller, request: JobRequest) -> CheckResult:
    """Returns what a submission would be refused for, apart from missing code, inputs and env files."""
    try:
        with within_rate(context, caller, 1):
            new = SubmissionValidator(context, caller).check(request, Origin())
        with context.stores.database.read() as connection:
            for each in new.runnable:
                require_secrets(context, connection, each, new.secrets)
    except (InvalidInput, NotFound, Conflict, Forbidden) as error:
        return CheckResult(problems=str(error).splitlines(), warnings=[], code=[], inputs=[], env_files=[])
    code = sorted({path for each in (new, *new.steps) for path in each.loaded.spec.code_paths})
    inputs, env_files = list(new.loaded.local_inputs), list(new.loaded.env_files)
    return CheckResult(problems=[], warnings=new.warnings, code=code, inputs=inputs, env_files=env_files)


def _submit_alone(context: Context, submission: SubmitRequest) -> list[SubmitResult]:
    return commit(context, [SubmissionValidator(context, submission.caller).validate(submission)])[0]


def _result_or_error(work: Callable[..., _Result], *arguments: object) -> _Result | Exception:
    try:
        return work(*arguments)
    except Exception as error:
        return error
