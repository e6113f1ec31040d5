"""Moves workflows on as their jobs end, so a dependent job starts in the pass that ends what it needs.

A pass follows a limited number of dependencies. The `needs` table shows what is left, for the next pass.
"""

from collections.abc import Callable, Iterable, Sequence

from rota.control.jobs.cascade import Cascades
from rota.control.leader.controllers.base import Controller, Pass
from rota.lifecycle import run_time, workflows
from rota.lifecycle.model import Job
from rota.store.jobs import children, needs
from rota.store.jobs.unit_of_work import load_jobs

MAX_DEPENDENTS_PER_PASS = 100
_MAX_DEPTH_PER_PASS = 20


class WorkflowController(Controller):
    def __init__(self, enqueue: Callable[[Sequence[str]], None]) -> None:
        self._enqueue = enqueue

    def reconcile(self, current: Pass, jobs: Sequence[Job]) -> None:
        progress = _Progress(current)
        progress.advance([job for job in jobs if job.parent and not job.is_made_by_parent])
        progress.finish_pausing(jobs)

    def notice(self, jobs: Sequence[Job]) -> None:
        # A job that could not be started has ended too late for its workflow to count it in its pass.
        if late := [job.id for job in jobs if job.is_uncounted_step]:
            self._enqueue(late)


class _Progress:
    """Moves workflows on within one pass."""

    def __init__(self, current: Pass) -> None:
        self._pass, self._changes, self._now = current, current.changes, current.now
        self._connection = current.changes.connection
        self._cascades = Cascades(current.changes, current.now)
        self._limit = MAX_DEPENDENTS_PER_PASS

    def advance(self, steps: Sequence[Job]) -> None:
        """Counts the jobs that have ended, and skips or releases the jobs that need them."""
        self._release_if_free([job.seq for job in steps if job.state == "waiting"])
        ended = [job for job in steps if job.is_final]
        for _ in range(_MAX_DEPTH_PER_PASS):
            if not ended:
                return
            for job in ended:
                if job.uncounted_by:
                    (workflow,) = self._changes.load([job.uncounted_by])
                    workflows.count(workflow, job, self._now)
            following = [*self._skip_dependents(ended), *self._resolve_needs(ended)]
            if self._limit == 0:
                self._pass.enqueue(needs.with_dependents(self._connection, [job.id for job in ended]))
            ended = list({job.id: job for job in following if job.is_final}.values())
        self._pass.enqueue([job.id for job in ended])

    def finish_pausing(self, jobs: Iterable[Job]) -> None:
        """Marks a group as paused once the request has reached all its jobs, and none holds resources."""
        ids = (id for job in jobs for id in (job.parent, None if job.has_tasks else job.id) if id)
        for group in self._changes.load(dict.fromkeys(ids)):
            if group.desired != "pause" or group.is_final or group.id in self._cascades.pending:
                continue
            resting = [id for id, job in self._changes.jobs.items() if job.state == "paused" or job.is_final]
            if not children.has_active(self._connection, group.id, resting):
                group.desired = None
                run_time.pause_group(group, self._now)
                group.move(self._now, "paused", group.why)
                self.finish_pausing([group] if group.parent else [])

    def _skip_dependents(self, ended: Sequence[Job]) -> list[Job]:
        unsuccessful = {job.id: job for job in ended if job.state != "succeeded"}
        unsatisfied = needs.mark_unsatisfied(self._connection, unsuccessful, self._limit)
        self._limit -= len(unsatisfied)
        causes = {seq: unsuccessful[needed] for seq, needed in reversed(unsatisfied)}
        dependents = self._changes.load(needs.open_ids(self._connection, causes))
        for job in dependents:
            self._cascades.catch_up(job)
            if not job.is_final and job.spec.when != "always":
                workflows.skip(job, causes[job.seq], self._now)
            self._pass.changed(job)
        return dependents

    def _resolve_needs(self, ended: Sequence[Job]) -> list[Job]:
        """Stops the jobs that need these from waiting for them. Returns the ones that now wait for nothing.

        A job that is skipped, cancelled or reused may end before those that it needs. What follows it must
        still wait for them, or a clean-up would run beside them and a reference would find nothing.
        """
        if self._limit == 0:
            return []
        settled = needs.unblocked(self._connection, [job.seq for job in ended])
        resolved = needs.resolve(self._connection, settled, self._limit)
        self._limit -= len(resolved)
        return self._release_if_free(resolved)

    def _release_if_free(self, seqs: Sequence[int]) -> list[Job]:
        free = self._changes.load(needs.unblocked(self._connection, seqs))
        for job in free:
            if job.state == "waiting" and job.inputs_pending:
                self._cascades.catch_up(job)
                if job.state == "waiting":
                    self._release(job)
                self._pass.changed(job)
        return free

    def _release(self, job: Job) -> None:
        (workflow,) = self._changes.load([str(job.parent)])
        if workflow.state == "paused" or workflow.desired == "pause":
            job.move(self._now, "paused", workflow.why)
            return
        ids = children.named(self._connection, workflow.id, workflows.jobs_read_by(job))
        tracked = self._changes.jobs
        # The others are only read, so the transaction need not track them.
        others = load_jobs(self._connection, (id for id in ids if id not in tracked))
        sources = {each.name: each for each in (*others, *(tracked[id] for id in ids if id in tracked))}
        outputs = children.outputs_by_name(self._connection, workflow.id, job.spec.needs)
        workflows.release(job, sources, self._now, outputs)
