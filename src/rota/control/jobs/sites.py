from typing import Any

from sqlalchemy import Connection, Row

from rota import wire
from rota.lifecycle.federated import wording
from rota.lifecycle.federated.messages import federation_of, reports_of
from rota.lifecycle.federated.pending_reviews import awaited_reviews
from rota.store.federation import peers
from rota.store.jobs.unit_of_work import load_jobs


def sites_of(connection: Connection, row: Row[Any]) -> list[wire.JobSite]:
    if row.federation_spec is None:
        return []
    (job,) = load_jobs(connection, [row.id])
    (federation, _), reports = federation_of(job), reports_of(job)
    away, traffic = () if job.is_final else peers.away(connection), peers.traffic_of(connection, job.seq)
    found = []
    for site in dict.fromkeys([federation.coordinator, *federation.terms.sites]):
        report = reports.get(site)
        # Only the coordinator need have a link with every site.
        is_away = site in away and (federation.is_coordinator or site == federation.coordinator)
        code = (
            wording.code_for(site, report, [site] if is_away else [])
            if is_away or not report
            else report.code
        )
        note = f": {report.note}" if report and report.note else ""
        found.append(
            wire.JobSite(
                name=site,
                is_here=site == federation.here,
                coordinates=site == federation.coordinator,
                state=report.state if report else None,
                code=code,
                reason=(wording.sentence(code) if code else "approved" if note else "") + note,
                tasks=report.tasks if report else {},
                shares=report.shares if report else [],
                bytes_sent=traffic.get(site, (0, 0))[0],
                bytes_received=traffic.get(site, (0, 0))[1],
            )
        )
    return found


def notes_on(connection: Connection, row: Row[Any]) -> list[str]:
    notes = [
        f"At {site['name']}: {', '.join(filter(None, (site['state'], site['reason'])))}."
        for site in sites_of(connection, row)
        if not site["is_here"]
    ]
    if row.reason_code == "waiting_for_reviews":
        (job,) = load_jobs(connection, [row.id])
        if awaited := awaited_reviews(job, peers.away(connection)):
            notes.append(
                f"It waits for the review at {', '.join(awaited)}. To start as soon as enough sites are "
                f"ready, and without the others' data, use `rota proceed {row.id}`."
            )
    return notes
