from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any, TypedDict

from rota.client.job import job_path
from rota.client.moments import Moment, moment_of
from rota.client.transport import Transport
from rota.errors import InvalidInput
from rota.spec.yaml.scalars import as_text
from rota.wire import MAX_BULK_IDS, BulkAction, BulkResult

Labels = str | Sequence[str] | Mapping[str, str]
Params = str | Sequence[str] | Mapping[str, Any]


class Filters(TypedDict, total=False):
    """The filters of `Client.jobs`."""

    state: str | Sequence[str]
    owner: str | None
    queue: str | None
    name: str | None
    label: Labels
    removed: bool
    within: str | None
    param: Params
    since: Moment | None
    until: Moment | None
    on: Moment | None


def query_of(transport: Transport, filters: Filters) -> dict[str, Any]:
    """Returns the filters as the API takes them, with `within` as a whole id."""
    query: dict[str, Any] = dict(filters)
    if isinstance(params := query.get("param"), Mapping):
        query["param"] = [f"{name}={as_text(value)}" for name, value in params.items()]
    if (day := query.pop("on", None)) is not None:
        if query.get("since") or query.get("until"):
            raise InvalidInput("give either the day that a job was submitted on, or `since` and `until`")
        query["since"] = moment_of(day).date()
        query["until"] = query["since"] + timedelta(days=1)
    query |= {
        key: moment_of(query[key]).isoformat() for key in ("since", "until") if query.get(key) is not None
    }
    if isinstance(labels := query.get("label"), Mapping):
        query["label"] = [f"{key}={value}" for key, value in labels.items()]
    if (parent := query.get("within")) and parent != "*":
        query["within"] = transport.call("GET", f"{job_path(parent)}/summary", even_removed=True)["id"]
    return query


class Selection:
    """Holds the jobs that pass the filters now. A job that is submitted later is never acted on."""

    def __init__(self, transport: Transport, action: BulkAction, filters: Filters) -> None:
        self._transport, self._path = transport, f"/bulk/{action}"
        self._filters = query_of(transport, filters)
        self.ids: list[str] = transport.call("GET", self._path, **self._filters)

    def apply(self, *, force: bool = False) -> BulkResult:
        """Acts on those of the jobs that still pass the filters."""
        result = BulkResult(changed=[], unchanged=[], unmatched=[], refused=[])
        for start in range(0, len(self.ids), MAX_BULK_IDS):
            body = {"ids": self.ids[start : start + MAX_BULK_IDS], "force": force}
            part = self._transport.call("POST", self._path, body, **self._filters)
            for key in ("changed", "unchanged", "unmatched", "refused"):
                result[key] += part[key]
        return result
