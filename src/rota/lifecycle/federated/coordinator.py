"""The site that submitted a job decides for all: when to reserve, to start, to try again and to end."""

from collections.abc import Collection, Iterable
from typing import Any

from rota.lifecycle.endings import FREE_LOSSES, allows, back_off
from rota.lifecycle.federated import wording
from rota.lifecycle.federated.awaiting import awaited_reviews
from rota.lifecycle.federated.letters import held_by, parts_of, reports_of
from rota.lifecycle.federated.model import Stage
from rota.lifecycle.model import Job
from rota.text import format_duration

_LATE = 5.0
"""A coordinator that comes back this long after a try has ended cannot trust the reservations."""
_WAIT_FOR_THE_CAUSE, _WAIT_FOR_OTHERS = 5.0, 2.0
"""A task often fails because one at another site has, whose report has further to come."""


class Coordinator:
    def __init__(self, job: Job, away: Collection[str], now: float) -> None:
        """`away` holds the sites that it has no link with."""
        self._job, self._away, self._now = job, away, now
        self._pact, self._accord = parts_of(job)
        self._terms, self._order, self._reports = self._pact.terms, self._accord.order, reports_of(job)
        self._left = [site for site in self._terms.sites if site not in self._at("out", any_round=True)]

    def decide(self) -> None:
        job, order = self._job, self._order
        if job.is_ending or order.step == "end":
            return
        ended = [site for site in self._at("failed", any_round=True) if self._reports[site].state == "failed"]
        if self._accord.done_at_sites:
            self._succeed(self._accord.done_at_sites)
        elif ended and order.step == "start":
            self._judge_failures(ended)
        elif ended:
            self._end("failed", None, ended)
        elif order.step == "start" and job.state != "paused" and job.request != "pause":
            self._watch()
        elif not self._terms.can_run_at(self._left):
            self._give_up("cannot_start")
        elif order.is_released == job.awaits:
            self._tell(is_released=not job.awaits)
        elif held_by(job) or job.request == "pause":
            self._accord.due_at = self._accord.resumes_at = None
            if order.step != "wait":
                self._next_round(0)
        elif awaited_reviews(job, self._away):
            self._accord.due_at = self._accord.resumes_at = None
            if order.step == "reserve":
                # A site that was out of reach is back, and no room is held while people take their time.
                self._next_round(0)
        elif order.step == "wait":
            self._gather()
        else:
            self._count_reservations()

    def _gather(self) -> None:
        accord, can_run_at = self._accord, self._terms.can_run_at
        ready = {site for site in self._at("ready") if site not in self._away}
        # People may take their time, but a site that says nothing uses up the tries.
        silent = {site for site in self._left if site in self._away or not self._is_current(site)}
        # A site that is still stopping its tasks has been heard from.
        silent -= {site for site in self._reports if self._reports[site].state == "stopping"} - set(
            self._away
        )
        if (accord.resumes_at or 0) > self._now:
            return
        accord.resumes_at = None
        if can_run_at(ready):
            accord.due_at = self._now + self._terms.site_timeout
            self._tell(step="reserve", is_last_try=not allows(self._terms.retries, self._job.retries_used))
        elif not can_run_at(ready | silent):
            accord.due_at = None
        elif self._has_waited():
            self._fail_the_try(silent)

    def _count_reservations(self) -> None:
        reserved = [site for site in self._at("reserved") if site not in self._away]
        overdue = self._now - (self._accord.due_at or self._now)
        missing = [site for site in self._left if site not in reserved]
        if overdue < _LATE and (not missing or (overdue >= 0 and self._terms.can_run_at(reserved))):
            self._accord.due_at, self._accord.tries = None, 0
            self._tell(step="start", sites=reserved, blamed=self._codes(self._all_but(reserved)))
        elif overdue >= 0:
            self._fail_the_try(missing)

    def _watch(self) -> None:
        # A site that failed may have withdrawn since, which leaves nothing to wait for.
        if not self._at("failed"):
            self._accord.blame_at = None
        started = self._order.sites
        done, failed = ([site for site in self._at(stage) if site in started] for stage in ("done", "failed"))
        going = [site for site in self._at("reserved", "started", "done") if site in started]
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
            self._accord.due_at = None
        elif self._has_waited():
            self._succeed([site for site in going if site not in awaited])

    def _succeed(self, sites: list[str]) -> None:
        """It names the sites that it did without, and those whose tasks it cannot vouch for."""
        accord, others = self._accord, [site for site in sites if site != self._pact.here]
        accord.done_at_sites, accord.due_at = sites, None
        # The rest may be done only because a helper has just failed.
        if self._is_too_soon([site for site in self._at("started") if site in others], _WAIT_FOR_OTHERS):
            return
        failed = [site for site in self._at("failed") if self._reports[site].code != "peer_lost"]
        doubtful = [s for s in others if s in failed or (s in self._away and s not in self._at("done"))]
        codes = self._codes([*self._all_but(sites), *doubtful]) | self._order.blamed
        self._accord.due_at = self._accord.resumes_at = self._accord.blame_at = None
        self._tell(step="end", verdict="succeeded", blamed=codes, sites=sites)

    def _judge_failures(self, ended: list[str]) -> None:
        """`ended` holds the sites that will not try again."""
        job, accord, started = self._job, self._accord, self._order.sites
        failed = list(dict.fromkeys([*ended, *(site for site in self._at("failed") if site in started)]))
        causes = [site for site in failed if self._reports[site].code != "peer_lost"]
        going = [site for site in self._at("reserved", "started", "done") if site in started]
        running = [site for site in going if site not in self._at("done")]
        accord.due_at, patience = None, _WAIT_FOR_OTHERS if causes else _WAIT_FOR_THE_CAUSE
        # Once one site has lost a peer and another has failed by itself, the cause is known.
        if len(causes) in (0, len(failed)) and self._is_too_soon(running, patience):
            return
        blamed = causes or [*(site for site in going if site in self._away), *failed]
        if not (causes or ended) and (gone := [site for site in started if site not in (*going, *failed)]):
            self._start_again(gone)
        elif not ended and allows(self._terms.retries, job.retries_used):
            delay, job.retries_used = back_off(job, job.retries_used), job.retries_used + 1
            self._note(f"failed at {self._naming(blamed)}; retry {job.retries_used}", delay)
        else:
            self._end("failed", None, blamed)

    def _start_again(self, gone: list[str]) -> None:
        job, codes = self._job, self._codes(gone)
        job.losses += not set(codes.values()) <= {"paused", "preempted"}
        if not self._terms.can_run_at(self._left):
            self._give_up("cannot_go_on")
        elif job.losses > FREE_LOSSES:
            self._end("failed", "interrupted", gone)
        else:
            self._note(f"interrupted at {wording.naming(codes)}; starting again at no cost to its retries", 0)

    def _fail_the_try(self, missing: Iterable[str]) -> None:
        accord, most = self._accord, self._job.spec.start_tries
        blamed = [site for site in self._terms.sites if site in set(missing)]
        accord.tries += 1
        if accord.tries >= most and blamed:
            self._end("failed", "unschedulable", blamed)
        else:
            told = f"try {accord.tries} of {most} failed: {self._naming(blamed) or 'this server was away'}"
            self._note(f"{told}; trying again", back_off(self._job, accord.tries - 1))

    def _give_up(self, code: str) -> None:
        out = self._at("out", any_round=True)
        codes = set(self._codes(out).values())
        self._end("cancelled" if codes <= {"withdrawn", "left", "revoked"} else "failed", code, out)

    def _is_too_soon(self, running: Iterable[str], patience: float) -> bool:
        """Whether it still waits to hear of failures at these sites."""
        if not (self._terms.port_count and set(running).difference(self._away)):
            return False
        self._accord.blame_at = self._accord.blame_at or self._now + patience
        return self._accord.blame_at > self._now

    def _has_waited(self) -> bool:
        self._accord.due_at = self._accord.due_at or self._now + self._terms.site_timeout
        return self._accord.due_at <= self._now

    def _note(self, message: str, delay: float) -> None:
        self._job.note(self._now, "sites", message + f" after {format_duration(delay)}" * bool(delay))
        self._next_round(delay)

    def _next_round(self, delay: float) -> None:
        self._accord.due_at, self._accord.resumes_at = None, self._now + delay if delay else None
        self._accord.blame_at = None
        self._tell(round=self._order.round + 1, step="wait", sites=[], blamed={})

    def _end(self, verdict: str, code: str | None, blamed: list[str]) -> None:
        self._accord.due_at = self._accord.resumes_at = self._accord.blame_at = None
        self._tell(step="end", verdict=verdict, code=code, blamed=self._codes(blamed), sites=[])

    def _tell(self, **changes: Any) -> None:
        self._accord.order = self._order.model_copy(update=changes)

    def _all_but(self, sites: Collection[str]) -> list[str]:
        return [site for site in self._terms.sites if site not in sites]

    def _is_current(self, site: str) -> bool:
        return site in self._reports and self._reports[site].round == self._order.round

    def _at(self, *stages: Stage, any_round: bool = False) -> list[str]:
        known = (site for site in self._terms.sites if site in self._reports)
        return [s for s in known if self._reports[s].stage in stages and (any_round or self._is_current(s))]

    def _codes(self, sites: Iterable[str]) -> dict[str, str]:
        """A site that said why before it fell silent is taken at its word."""
        told = self._at("failed", "broken")
        return {
            site: wording.code_for(site, self._reports.get(site), () if site in told else self._away)
            for site in sites
        }

    def _naming(self, sites: Iterable[str]) -> str:
        return wording.naming(self._codes(sites))
