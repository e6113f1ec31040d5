"""A federated job as this site shows it to its own users."""

from typing import Any

from sqlalchemy import Connection, Row

from rota import wire
from rota.lifecycle.federated import wording
from rota.lifecycle.federated.awaiting import awaited_reviews
from rota.lifecycle.federated.letters import parts_of, reports_of
from rota.store import peers
from rota.store.jobs import load_jobs


def sites_of(connection: Connection, row: Row[Any]) -> list[wire.JobSite]:
    if row.pact is None:
        return []
    (job,) = load_jobs(connection, [row.id])
    (pact, _), reports = parts_of(job), reports_of(job)
    away, traffic = () if job.is_final else peers.away(connection), peers.traffic_of(connection, job.seq)
    found = []
    for site in dict.fromkeys([pact.coordinator, *pact.terms.sites]):
        report = reports.get(site)
        # Only the coordinator need have a link with every site.
        is_away = site in away and (pact.leads or site == pact.coordinator)
        code = wording.code_for(site, report, [site] * is_away) if is_away or not report else report.code
        note = f": {report.note}" if report and report.note else ""
        found.append(
            wire.JobSite(
                name=site,
                is_here=site == pact.here,
                coordinates=site == pact.coordinator,
                state=report.state if report else None,
                code=code,
                reason=(wording.sentence(code) if code else "approved" * bool(note)) + note,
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
