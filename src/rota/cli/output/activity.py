"""Turns the cluster's activity into the lines and tables of `rota top`."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rota import wire
from rota.text import format_bytes, format_duration, plural, shorten
from rota.wire.activity import Activity, GpuActivity, RunningJob

_BAR = 10
_MAX_NAME = 24


class Section(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    total: int
    """The number of rows, including those that the server left out."""
    optional: Sequence[str] = ()
    """A narrow terminal drops these columns, in this order."""


def headline(activity: Activity) -> str:
    nodes = [node for node in activity["nodes"] if node["exists"]]
    gpus, gpus_used = sum(node["gpu"] for node in nodes), sum(node["gpu_used"] for node in nodes)
    cpus, cpus_used = sum(node["cpu"] for node in nodes), sum(node["cpu_used"] for node in nodes)
    parts = [
        f"{sum(queue['running'] for queue in activity['queues']):,} running",
        f"{sum(queue['waiting'] for queue in activity['queues']):,} queued",
        f"{gpus_used:,g} of {plural(gpus, 'GPU')} held" if gpus else "no GPUs",
        f"{cpus_used:,g} of {plural(cpus, 'CPU')} held",
    ]
    return ", ".join(parts + ([plural(len(nodes), "node")] if len(nodes) != 1 else []))


def sections(activity: Activity) -> list[Section]:
    totals, free = activity["totals"], list(_free_gpus(activity))
    queues = sorted(activity["queues"], key=lambda queue: -queue["running"] - queue["waiting"])
    waiting = [
        [f"{each['count']:,}", each["state"], each["owner"], each["queue"], "; ".join(each["reasons"])]
        for each in activity["waiting"]
    ]
    found = [
        Section(
            ["NODE", "GPU", "BUSY", "MEMORY", "QUEUE", "OWNER", "HELD BY"],
            [*map(_gpu_row, activity["gpus"]), *free],
            totals["gpus"] + len(free),
            ["QUEUE", "OWNER", "MEMORY"],
        ),
        Section(
            ["QUEUE", "RUNNING", "QUEUED", "IN REVIEW", "CPUS", "GPUS"],
            list(map(_queue_row, queues)),
            len(queues),
            ["IN REVIEW", "CPUS"],
        ),
        Section(
            ["RUNNING", "NAME", "OWNER", "QUEUE", "TIME", "CPU", "MEMORY", "GPUS", "GPU MEM", "LAST LINE"],
            list(map(_job_row, activity["running"])),
            totals["running"],
            ["QUEUE", "GPU MEM", "OWNER", "TIME", "MEMORY", "GPUS", "CPU"],
        ),
        Section(
            ["WAITING", "STATE", "OWNER", "QUEUE", "WHY"], waiting, totals["waiting"], ["QUEUE", "STATE"]
        ),
    ]
    return [each for each in found if each.total]


def _gpu_row(held: GpuActivity) -> list[object]:
    job, devices, busy = held["job"], ",".join(map(str, held["devices"])), held["utilisation"]
    which = (
        f"{devices} ({held['gpu']:g})"
        if devices and held["gpu"] < 1
        else devices or plural(held["gpu"], "GPU")
    )
    filled = min(round((busy or 0) / 100 * _BAR), _BAR)
    bar = None if busy is None else f"{'█' * filled}{'░' * (_BAR - filled)} {busy:3.0f}%"
    unseen = "a job that you may not see" if held["queue"] else "a workload that is not Rota's"
    holder = f"{job['id']} {job['name']}" if job else unseen
    return [
        _short(held["node"]),
        which,
        bar,
        _size(held["memory"]),
        held["queue"],
        job and job["owner"],
        holder,
    ]


def _free_gpus(activity: Activity) -> Iterator[list[object]]:
    """Names a node's free devices if all its holders are known, and else says how many are free."""
    is_whole = activity["totals"]["gpus"] == len(activity["gpus"])
    for node in activity["nodes"]:
        if node["exists"] and (free := round(node["gpu"] - node["gpu_used"], 3)) > 0:
            taken = {
                at for each in activity["gpus"] if each["node"] == node["name"] for at in each["devices"]
            }
            devices = [str(at) for at in range(node["gpu"]) if at not in taken]
            is_named = is_whole and taken and len(devices) == free
            state = ", ".join(filter(None, ["free", node["gpu_model"], node["note"]]))
            yield [
                _short(node["name"]),
                ",".join(devices) if is_named else plural(free, "GPU"),
                *[""] * 4,
                state,
            ]


def _queue_row(queue: wire.QueueInfo) -> list[object]:
    gpus = [f"{queue['used']['gpu']:g}"]
    for word, amounts in (("guaranteed", queue["guarantee"]), ("at most", queue["ceiling"])):
        gpus += [f"{word} {amounts['gpu']:g}"] if "gpu" in amounts else []
    counts = (f"{count:,}" for count in (queue["running"], queue["waiting"], queue["in_review"]))
    return [_short(queue["name"]), *counts, f"{queue['used']['cpu']:g}", ", ".join(gpus)]


def _job_row(job: RunningJob) -> list[object]:
    busy = "" if job["gpu_utilisation"] is None else f" at {job['gpu_utilisation']:.0f}%"
    is_plainly_running = job["reason_code"] in ("running", "ready")
    return [
        job["id"],
        _short(job["name"]),
        _short(job["owner"]),
        _short(job["queue"]),
        None if job["duration"] is None else format_duration(round(job["duration"])),
        None if job["cpu"] is None else f"{job['cpu']:.0%}",
        _size(job["memory"]),
        f"{job['gpu']:g}{busy}" if job["gpu"] else None,
        _size(job["gpu_memory"]),
        job["last_line"] or "" if is_plainly_running else f"({job['state']}: {job['reason']})",
    ]


def _size(size: int | None) -> str | None:
    return None if size is None else format_bytes(size)


def _short(name: str) -> str:
    """Keeps the end too, where a trial has its number."""
    return shorten(name, _MAX_NAME, tail=8)
