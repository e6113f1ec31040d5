from typing import Annotated

from fastapi import APIRouter, Query

from rota.api.dependencies import SignedIn
from rota.api.strict_route import StrictRoute
from rota.control.comparison.compare import compare
from rota.spec.fields import Line
from rota.wire.comparison import MAX_COMPARED, Comparison

router = APIRouter(tags=["jobs"], route_class=StrictRoute)


@router.get("/comparison")
def compare_jobs(
    call: SignedIn,
    job: Annotated[list[Line], Query(min_length=1, max_length=MAX_COMPARED, description="Ids or names.")],
    same: Annotated[bool, Query(description="Also the rows that do not differ.")] = False,
    lines: Annotated[bool, Query(description="The line diffs of the files that differ.")] = True,
) -> Comparison:
    """Returns what differs between jobs that the caller may see. A sweep stands for its best trial.

    If a job cannot be found, the error's `details.job` is its reference.
    """
    return compare(*call, job, with_same=same, with_lines=lines)
