"""Reading what Kubernetes says, including what the test cluster cannot be made to say."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rota.backends.kubernetes.client import status
from rota.backends.kubernetes.client.api import Rejected, failure
from rota.backends.kubernetes.client.usage import parse_counters, sample_between
from rota.backends.kubernetes.drivers import spool
from rota.backends.kubernetes.drivers.spool import SpoolCopy, SpoolPosition
from rota.backends.kubernetes.objects.kubelet_log import ROTATED, Cursor, LogReader
from rota.spec.quantities import quantity, requests_of
from rota.store.files.storage import Folder


def pod(terminated=None, deleted=False, **told):
    containers = [{"name": "task", "state": {"terminated": terminated}}] if terminated else []
    return {
        "metadata": {"deletionTimestamp": "t"} if deleted else {},
        "status": {"containerStatuses": containers, **told},
    }


STOPPED = {"exitCode": 143, "message": "stopped 143 9.5 8.5"}
NO_SHELL = {"exitCode": 128, "reason": "StartError", "message": "no /bin/sh"}
EVICTED = {"phase": "Failed", "reason": "Evicted"}
PREEMPTED = [{"type": "DisruptionTarget", "status": "True", "reason": "PreemptionByScheduler"}]


@pytest.mark.parametrize(
    ("given_pod", "field", "words"),
    [
        (pod({"exitCode": 137, "reason": "OOMKilled"}), "out_of_memory", "resources.memory"),
        (
            pod({"exitCode": 137, "reason": "OOMKilled", "message": "exited 137 9 8"}),
            "out_of_memory",
            "killed it",
        ),
        (pod({"exitCode": 137, "reason": "Error", "message": "exited 137 9.%N 8.%N"}), "signal", "SIGKILL"),
        (pod(STOPPED, **EVICTED, message="The node was low on resource: memory."), "lost", "low on resource"),
        (
            pod(**EVICTED, message='Usage of EmptyDir volume "rota-shm" exceeds the limit "1Gi".'),
            "cause",
            "evicted",
        ),
        (
            pod(
                **EVICTED,
                message="Pod ephemeral local storage usage exceeds the total limit of containers 1Gi.",
            ),
            "cause",
            "evicted",
        ),
        (pod(phase="Failed", reason="OutOfcpu", message="Node didn't have enough"), "lost", "have enough"),
        (pod(STOPPED, deleted=True, conditions=PREEMPTED), "lost", "preempted"),
        (pod({"exitCode": 3, "message": "exited 3 9 8"}, deleted=True), "exit_code", "3"),
        (
            pod({"exitCode": 128, "reason": "StartError", "message": "nvidia-container-cli: device error"}),
            "lost",
            "device error",
        ),
        (
            pod(
                phase="Failed",
                initContainerStatuses=[{"name": "i", "state": {"terminated": {"exitCode": 2}}}],
            ),
            "cause",
            "init_container",
        ),
        (
            pod(
                phase="Failed", initContainerStatuses=[{"name": "passwd", "state": {"terminated": NO_SHELL}}]
            ),
            "cause",
            "bad_image",
        ),
        (pod({"exitCode": 255, "reason": "Unknown"}), "lost", "node restarted"),
        (pod(NO_SHELL), "cause", "bad_image"),
    ],
)
def test_endings(given_pod, field, words):
    ending = status.ending(given_pod, stopping=False)
    assert words in str(ending[field])
    assert ("lost" in ending) == (field == "lost")


def test_a_disruption_that_is_only_announced_ends_nothing():
    assert status.disruption(pod(conditions=PREEMPTED)) == ""


@pytest.mark.parametrize(
    ("reason", "message", "hopeless"),
    [
        ("ErrImagePull", "failed to resolve reference: r.example/a:b: not found", True),
        ("ImagePullBackOff", "pull access denied", True),
        ("InvalidImageName", "", True),
        ("ErrImagePull", "dial tcp: i/o timeout", False),
    ],
)
def test_a_pull_is_waited_for_only_if_it_may_yet_work(reason, message, hopeless):
    waiting = pod(
        containerStatuses=[{"image": "a:b", "state": {"waiting": {"reason": reason, "message": message}}}]
    )
    assert (bool(status.pull_failure(waiting)), status.image_is_unusable(waiting)) == (True, hopeless)


@pytest.mark.parametrize(
    ("code", "message", "counts"),
    [
        (403, "exceeded quota", True),
        (500, "failed calling webhook x", True),
        (500, "etcdserver: request timed out", False),
        (409, "Operation cannot be fulfilled on resourcequotas", False),
        (429, "too many requests", False),
    ],
)
def test_which_answers_count_as_rejections(code, message, counts):
    assert isinstance(failure(code, json.dumps({"message": message}).encode()), Rejected) == counts


def test_amounts():
    assert [quantity(text) for text in ("1Ki", "1k", "1e3", "1.5Gi", "100m", 2)] == [
        1024,
        1000,
        1000,
        3 * 2**29,
        1,
        2,
    ]

    def asks(cpu, **rest):
        return {"resources": {"limits": {"cpu": cpu}}, **rest}

    spec = {
        "containers": [asks("1"), asks("500m")],
        "initContainers": [asks("1", restartPolicy="Always"), asks("4")],
    }
    assert requests_of(spec | {"overhead": {"cpu": "1m"}}) == {"cpu": 5001}


@given(st.lists(st.tuples(st.integers(1, 40), st.booleans()), max_size=30))
def test_a_spool_copy_is_the_same_however_often_the_leader_changes(tmp_path_factory, steps):
    text = b"".join(b"%d hunter2 hunt\n::value n=%d\n" % (number, number) for number in range(20))
    storage, marks = Folder(tmp_path_factory.mktemp("storage")), [{"log_start": 0, "written": 0}]

    def take_over():
        return SpoolCopy(storage, "log", ["hunter2"], SpoolPosition(**marks[-1]), marks.append)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(spool, "_SAVE_EVERY", 30)
        copy = take_over()
        for size, dies in [*steps, (len(text), False)]:
            offset = max(copy.mark.spooled - 3, 0)
            copy.feed(offset, text[offset : copy.mark.spooled + size])
            copy = take_over() if dies else copy
    copy.finish()
    assert storage.read_log("log", 0, 9999) == text.replace(b"hunter2", b"***")
    assert copy.mark.values == {"n": "19"}


@given(st.lists(st.integers(1, 200), max_size=8))
def test_a_kubelet_log_has_no_gap_or_repeat_across_reconnects(cuts):
    lines = [(f"2026-01-01T00:00:0{number // 4}", f"line {number % 2}\n") for number in range(14)]
    cursor, copied = Cursor(), b""
    for cut in [*cuts, None]:
        served = "".join(
            f"{second}.000000001Z {text}" for second, text in lines if f"{second}Z" >= cursor.second
        )
        copied += LogReader(cursor, []).feed(served.encode()[:cut])
    assert copied.decode() == "".join(text for _, text in lines)


def test_a_rotated_kubelet_log_is_marked():
    cursor = Cursor("c", "2026-01-01T00:00:01Z", 2)
    assert LogReader(cursor, []).feed(b"2026-01-01T00:00:09.1Z later\n") == ROTATED + b"later\n"


def test_a_pod_is_active_by_its_traffic_or_its_wait_for_a_cpu_and_its_gpus_count_only_if_all_answer():
    def between(earlier, later, gpus=0):
        return sample_between(parse_counters(earlier, 0), parse_counters(later, 10), gpus)

    assert between("0 1 0 0", "500 2 90 1 8, 1 0, 2", 2) == (0.5, 2048, 4, 3 * 2**20, 8, False)
    assert between("0 1 0 0", "0 1 0 0 0, 1 [N/A], [N/A]", 2).busiest_gpu is None
    assert between("0 1 0 0", "0 1 900 0").is_active
    assert between("0 1 0 1", "5 1 0 1").is_active
    assert parse_counters("sh: no such file", 0) is None
