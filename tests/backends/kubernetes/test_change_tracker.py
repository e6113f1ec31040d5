"""When a running job's files may be copied."""

from rota.backends.kubernetes.files.change_tracker import ChangeTracker

LOG, CHECKPOINT = ("main-0", "work", "log"), ("main-0", "work", "checkpoint")
GIGABYTE = 1024**3


def first_moment(looks):
    tracker = ChangeTracker()
    return next(at for at, stamps in enumerate(looks) if tracker.is_ready_to_copy(stamps)), tracker


def test_it_waits_until_a_checkpoint_is_whole():
    at, tracker = first_moment({CHECKPOINT: (min(n, 30) * GIGABYTE, min(n, 30))} for n in range(99))
    assert (at, tracker.busy, tracker.logs) == (31, set(), set())


def test_a_deletion_is_no_quiet_moment():
    assert first_moment([{CHECKPOINT: (1, 1)}, {}, {}])[0] == 2


def test_a_log_that_never_rests_delays_it_only_briefly():
    at, tracker = first_moment({LOG: (100 * n, n), CHECKPOINT: (1, 1)} for n in range(99))
    assert (at, tracker.busy, tracker.logs) == (8, set(), {LOG})


def test_a_job_that_never_stops_writing_is_copied_without_the_file_that_it_is_at():
    at, tracker = first_moment({CHECKPOINT: (n * GIGABYTE, n)} for n in range(99))
    assert (at, tracker.busy) == (60, {CHECKPOINT})
