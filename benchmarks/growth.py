"""How reading grows with its input: CPU time and peak memory at a usual size, and at ten times that.

python -m benchmarks.growth
"""

import gc
import io
import json
import time
import tracemalloc
import zipfile
from collections.abc import Callable
from functools import partial

from rota.formats.reading import Given, read_text
from rota.snapshot.archive import CodeArchive
from rota.snapshot.tree import digest_of
from rota.spec.loading import load_job
from rota.spec.references.shell import _size_with

Work = Callable[[], object]
SETUP = "export DATA=/data/${{ job.user }}\n" + "pip install --no-index --find-links wheels numpy\n" * 40
APP = """{"apiVersion": "fedlearner.k8s.io/v1alpha1", "kind": "FedApp",
  "spec": {"fedReplicaSpecs": {"Worker": {"replicas": int(workflow.variables.count),
  "template": {"spec": {"containers": [{"name": "main",
  "image": system.variables.repo + "/fl", "env": system.basic_envs_list + [%s]}]}}}}}}""" % (
    '{"name": "A", "value": self.name + str(workflow.variables.count)},' * 40
)


def load(text: str, given: Given) -> str:
    _size_with.cache_clear()  # Else only the first run would read a script.
    reading = read_text(text, "job", given)
    load_job(reading.document, **vars(reading.given))
    return reading.source


def job(value: object, **given: dict) -> Work:
    return partial(load, json.dumps(value, indent=1), Given(**given))


def named(count: int, value: object) -> dict[str, object]:
    return {f"a{number}": value for number in range(count)}


def chain(count: int, **shared: object) -> Work:
    jobs = {
        f"a{at + 1}": {"command": f"ls ${{{{ jobs.a{at}.outputs }}}}", "needs": f"a{at}"}
        for at in range(count)
    }
    return job({"jobs": {"a0": {"command": "true"}} | jobs, **shared})


def fedlearner(count: int) -> Work:
    jobs = [{"name": name, "yaml_template": APP} for name in named(count, None)]
    return job({"job_definitions": jobs, "variables": [{"name": "count", "value": "2"}]})


def archive(files: int, size: int) -> Work:
    with zipfile.ZipFile(file := io.BytesIO(), "w") as packed:
        packed.writestr(".gitignore", "".join(f"*.{name}\n" for name in named(100, None)))
        for number in range(files):
            packed.writestr(f"src/{number // 20}/{number}.py", bytes(size))

    def drain(content: io.BufferedIOBase) -> tuple[str, int]:
        return "", sum(map(len, iter(partial(content.read, 2**20), b"")))

    return lambda: digest_of(CodeArchive(file).entries(drain))


CASES: list[tuple[str, int, Callable[[int], Work]]] = [
    ("variables", 200, lambda n: job({"command": "true", "env": named(n, "${{ job.id }}")})),
    ("params beside the file", 2000, lambda n: job({"command": "true"}, params=named(n, 1))),
    ("lines of a script", 100, lambda n: job({"command": "echo '${{ job.id }}' done\n" * n})),
    ("roles", 50, lambda n: job({"roles": named(n, {"command": "true", "ports": ["rpc"]})})),
    ("replicas", 100, lambda n: job({"command": "true", "replicas": n})),
    (
        "trials of a grid",
        10_000,
        lambda n: job({"command": "true", "sweep": {"params": {"a": {"start": 1, "end": n, "step": 1}}}}),
    ),
    ("jobs in a chain", 200, chain),
    ("jobs that share a 2 kB setup", 200, partial(chain, setup=SETUP)),
    (
        "roles of OpenPAI v1",
        10,
        lambda n: job(
            {
                "jobName": "a",
                "image": "a",
                "taskRoles": [{"name": each, "command": "true"} for each in named(n, 0)],
            }
        ),
    ),
    (
        "variables of DLWorkspace",
        100,
        lambda n: job(
            {"jobName": "a", "cmd": "true", "env": [{"name": each, "value": "b"} for each in named(n, 0)]}
        ),
    ),
    (
        "clients of NVFlare",
        20,
        lambda n: job({"deploy_map": {"app": ["server", *named(n, 0)]}}, overrides={"project": "study"}),
    ),
    ("jobs of Fedlearner", 5, fedlearner),
    ("files in a zip", 1000, partial(archive, size=1000)),
    ("MiB of a file in a zip", 10, lambda n: archive(1, n * 2**20)),
]


def measure(work: Work) -> tuple[float, float]:
    """The least of three times in milliseconds, and the peak of Python's allocations in MiB."""
    times = []
    for _ in range(3):
        gc.collect()
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return min(times) * 1000, peak / 2**20


if __name__ == "__main__":
    print("| Reading | CPU, ms | At ten times | Memory, MiB | At ten times |\n|---|---|---|---|---|")
    for what, size, prepare in CASES:
        (cpu, memory), (more_cpu, more_memory) = measure(prepare(size)), measure(prepare(10 * size))
        print(
            f"| {size:,} {what} | {cpu:.1f} | {more_cpu:.1f} | {memory:.2f} | {more_memory:.2f} |", flush=True
        )
