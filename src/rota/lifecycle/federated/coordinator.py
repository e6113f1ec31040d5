"""Decides, at the site that submitted a job, when all its sites reserve, start, retry and end."""

from collections.abc import Collection, Iterable
from typing import Any

from rota.lifecycle.endings import FREE_LOSSES, allows, back_off
from rota.lifecycle.federated import wording
from rota.lifecycle.federated.messages import federation_of, held_by, reports_of
from rota.lifecycle.federated.pending_reviews import awaited_reviews
from rota.lifecycle.federated_model import Stage
from rota.lifecycle.model import Job
from rota.text import format_duration

_MAX_OVERDUE = 5.0
"""A coordinator that comes back this long after a try has ended cannot trust the reservations."""
_CAUSE_TIMEOUT, _OTHERS_TIMEOUT = 5.0, 2.0
"""A task often fails because one at another site has, whose report has further to come."""


class Coordinator:
    def __init__(self, job: Job, away: Collection[str], now: float) -> None:
        """Prepares one decision. `away` holds the sites to which this one has no link."""
        self._job, self._away, self._now = job, away, now
        self._federation, self._status = federation_of(job)
        self._terms, self._order, self._reports = self._federation.terms, self._status.order, reports_of(job)
        self._remaining = self._all_but(self._sites_in("out", any_round=True))

    def decide(self) -> None:
        job, order = self._job, self._order
        if job.is_ending or order.step == "end":
            return
        failed = self._sites_in("failed", any_round=True)
        ended = [site for site in failed if self._reports[site].state == "failed"]
        if self._status.done_at_sites:
            self._succeed(self._status.done_at_sites)
        elif ended and order.step == "start":
            self._judge_failures(ended)
        elif ended:
            self._end("failed", None, ended)
        elif order.step == "start" and job.state != "paused" and job.desired != "pause":
            self._watch()
        elif not self._terms.can_run_at(self._remaining):
            self._give_up("cannot_start")
        elif order.is_released == job.inputs_pending:
            self._change_order(is_released=not job.inputs_pending)
        elif held_by(job) or job.desired == "pause":
            self._status.due_at = self._status.resumes_at = None
            if order.step != "wait":
                self._next_round(0)
        elif awaited_reviews(job, self._away):
            self._status.due_at = self._status.resumes_at = None
            if order.step == "reserve":
                # An unreachable site is back, and no resources are held during its review.
                self._next_round(0)
        elif order.step == "wait":
            self._await_ready_sites()
        else:
            self._count_reservations()

    def _await_ready_sites(self) -> None:
        status, can_run_at = self._status, self._terms.can_run_at
        ready = {site for site in self._sites_in("ready") if site not in self._away}
        # A review may take any time, but a site that does not answer uses up the tries.
        silent = {site for site in self._remaining if site in self._away or not self._is_current(site)}
        # A site that is still stopping its tasks has been heard from.
        stopping = {site for site, report in self._reports.items() if report.state == "stopping"}
        silent -= stopping.difference(self._away)
        if (status.resumes_at or 0) > self._now:
            return
        status.resumes_at = None
        if can_run_at(ready):
            status.due_at = self._now + self._terms.site_timeout
            is_last_try = not allows(self._terms.retries, self._job.retries_used)
            self._change_order(step="reserve", is_last_try=is_last_try)
        elif not can_run_at(ready | silent):
            status.due_at = None
        elif self._has_timed_out():
            self._fail_the_try(silent)

    def _count_reservations(self) -> None:
        reserved = [site for site in self._sites_in("reserved") if site not in self._away]
        overdue = self._now - (self._status.due_at or self._now)
        missing = [site for site in self._remaining if site not in reserved]
        if overdue < _MAX_OVERDUE and (not missing or (overdue >= 0 and self._terms.can_run_at(reserved))):
            self._status.due_at, self._status.tries = None, 0
            self._change_order(step="start", sites=reserved, blamed=self._codes(self._all_but(reserved)))
        elif overdue >= 0:
            self._fail_the_try(missing)

    def _watch(self) -> None:
        # A site that failed may have withdrawn since, which leaves nothing to wait for.
        if not self._sites_in("failed"):
            self._status.blame_at = None
        started = self._order.sites
        done, failed = self._started_sites_in("done"), self._started_sites_in("failed")
        going = self._started_sites_in("reserved", "started", "done")
        awaited = [site for site in going if site not in done and not self._terms.only_helps(site)]
        if failed:
            self._judge_failures([])
        elif any(self._reports[site].code == "complete" for site in done):
            self._succeed(going)
        elif not self._terms.can_run_at(going):
            self._start_again([site for site in started if site not in going])
        elif not awaited:
            self._succeed(going)
        elif not (set(awaited) <= set(self._away) and self._terms.can_run_at(set(going) - set(awaited))):
            self._status.due_at = None
        elif self._has_timed_out():
            self._succeed([site for site in going if site not in awaited])

    def _succeed(self, sites: list[str]) -> None:
        """Orders the end as a success, and names the sites that were left out or whose result is unknown."""
        status, others = self._status, [site for site in sites if site != self._federation.here]
        status.done_at_sites, status.due_at = sites, None
        # The rest may be done only because a helper has just failed.
        running = [site for site in self._sites_in("started") if site in others]
        if self._awaits_failures(running, _OTHERS_TIMEOUT):
            return
        failed = [site for site in self._sites_in("failed") if self._reports[site].code != "peer_lost"]
        doubtful = [s for s in others if s in failed or (s in self._away and s not in self._sites_in("done"))]
        codes = self._codes([*self._all_but(sites), *doubtful]) | self._order.blamed
        self._status.due_at = self._status.resumes_at = self._status.blame_at = None
        self._change_order(step="end", verdict="succeeded", blamed=codes, sites=sites)

    def _judge_failures(self, ended: list[str]) -> None:
        """Retries or ends a job that failed at some site. `ended` holds the sites that will not try again."""
        job, status, started = self._job, self._status, self._order.sites
        failed = list(dict.fromkeys([*ended, *self._started_sites_in("failed")]))
        causes = [site for site in failed if self._reports[site].code != "peer_lost"]
        going = self._started_sites_in("reserved", "started", "done")
        running = [site for site in going if site not in self._sites_in("done")]
        status.due_at, timeout = None, _OTHERS_TIMEOUT if causes else _CAUSE_TIMEOUT
        # Once one site has lost a peer and another has failed by itself, the cause is known.
        if len(causes) in (0, len(failed)) and self._awaits_failures(running, timeout):
            return
        blamed = causes or [*(site for site in going if site in self._away), *failed]
        if not (causes or ended) and (gone := [site for site in started if site not in (*going, *failed)]):
            self._start_again(gone)
        elif not ended and allows(self._terms.retries, job.retries_used):
            delay, job.retries_used = back_off(job, job.retries_used), job.retries_used + 1
            self._retry(f"failed at {self._describe(blamed)}; retry {job.retries_used}", delay)
        else:
            self._end("failed", None, blamed)

    def _start_again(self, gone: list[str]) -> None:
        job, codes = self._job, self._codes(gone)
        job.infra_failures += not set(codes.values()) <= {"paused", "preempted"}
        if not self._terms.can_run_at(self._remaining):
            self._give_up("cannot_go_on")
        elif job.infra_failures > FREE_LOSSES:
            self._end("failed", "interrupted", gone)
        else:
            sites = wording.describe_sites(codes)
            self._retry(f"interrupted at {sites}; starting again at no cost to its retries", 0)

    def _fail_the_try(self, missing: Iterable[str]) -> None:
        status, limit = self._status, self._job.spec.start_tries
        blamed = [site for site in self._terms.sites if site in set(missing)]
        status.tries += 1
        if status.tries >= limit and blamed:
            self._end("failed", "unschedulable", blamed)
        else:
            cause = self._describe(blamed) or "this server was away"
            told = f"try {status.tries} of {limit} failed: {cause}"
            self._retry(f"{told}; trying again", back_off(self._job, status.tries - 1))

    def _give_up(self, code: str) -> None:
        out = self._sites_in("out", any_round=True)
        codes = set(self._codes(out).values())
        self._end("cancelled" if codes <= {"withdrawn", "left", "revoked"} else "failed", code, out)

    def _awaits_failures(self, running: Iterable[str], timeout: float) -> bool:
        if not (self._terms.port_count and set(running).difference(self._away)):
            return False
        self._status.blame_at = self._status.blame_at or self._now + timeout
        return self._status.blame_at > self._now

    def _has_timed_out(self) -> bool:
        self._status.due_at = self._status.due_at or self._now + self._terms.site_timeout
        return self._status.due_at <= self._now

    def _retry(self, message: str, delay: float) -> None:
        self._job.note(self._now, "sites", f"{message} after {format_duration(delay)}" if delay else message)
        self._next_round(delay)

    def _next_round(self, delay: float) -> None:
        self._status.due_at, self._status.resumes_at = None, self._now + delay if delay else None
        self._status.blame_at = None
        self._change_order(round=self._order.round + 1, step="wait", sites=[], blamed={})

    def _end(self, verdict: str, code: str | None, blamed: list[str]) -> None:
        self._status.due_at = self._status.resumes_at = self._status.blame_at = None
        self._change_order(step="end", verdict=verdict, code=code, blamed=self._codes(blamed), sites=[])

    def _change_order(self, **changes: Any) -> None:
        self._status.order = self._order.model_copy(update=changes)

    def _all_but(self, sites: Collection[str]) -> list[str]:
        return [site for site in self._terms.sites if site not in sites]

    def _is_current(self, site: str) -> bool:
        return site in self._reports and self._reports[site].round == self._order.round

    def _sites_in(self, *stages: Stage, any_round: bool = False) -> list[str]:
        known = (site for site in self._terms.sites if site in self._reports)
        return [s for s in known if self._reports[s].stage in stages and (any_round or self._is_current(s))]

    def _started_sites_in(self, *stages: Stage) -> list[str]:
        return [site for site in self._sites_in(*stages) if site in self._order.sites]

    def _codes(self, sites: Iterable[str]) -> dict[str, str]:
        """Returns each site's reason code. A reported failure counts even if the site is unreachable now."""
        told = self._sites_in("failed", "broken")
        return {
            site: wording.code_for(site, self._reports.get(site), () if site in told else self._away)
            for site in sites
        }

    def _describe(self, sites: Iterable[str]) -> str:
        return wording.describe_sites(self._codes(sites))
