from rota import wire
from rota.control.context import Context
from rota.control.identity.permissions import Caller, Permission
from rota.control.jobs import views
from rota.control.paging import Pager
from rota.store.jobs.listing import pages
from rota.store.jobs.listing.counts import count_by_state
from rota.store.jobs.listing.filters import JobFilter


def page(context: Context, wanted: JobFilter, cursor: str | None, limit: int) -> wire.JobPage:
    pager = Pager(cursor, limit)
    with context.stores.database.read() as connection:
        rows, total = pages.page(connection, wanted, before=pager.before, limit=pager.limit)
    rows, following = pager.split(rows)
    return wire.JobPage(jobs=[views.summary(row) for row in rows], total=total, next=following)


def counts(context: Context, wanted: JobFilter) -> dict[str, int]:
    with context.stores.database.read() as connection:
        return count_by_state(connection, wanted)


def in_project(
    context: Context, caller: Caller, project: str, cursor: str | None, limit: int
) -> wire.JobPage:
    return page(context, JobFilter(project=project, visibility=caller.visibility, within="*"), cursor, limit)


def to_review(context: Context, caller: Caller, cursor: str | None, limit: int) -> wire.JobPage:
    queues = None if caller.is_admin else caller.queues_for(Permission.REVIEW_JOB)
    return page(context, JobFilter(["review"], within="*", not_of=caller.name, among=queues), cursor, limit)
