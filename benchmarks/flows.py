"""Workflows, sweeps and metrics on the local backend. It needs the example's packages, and Optuna."""

import statistics
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from ruamel.yaml import YAML

import rota
from benchmarks.harness import report, server

SLOTS, SEEDS, POINTS = 16, range(3), 1_000_000
EXAMPLE = Path(__file__).resolve().parents[1] / "examples/search"


def seconds_for(client: rota.Client, spec: dict) -> float:
    began = time.perf_counter()
    job = client.submit(spec).wait()
    assert job.state == "succeeded", job.reason
    return time.perf_counter() - began


def chain(length: int, command: str = "true") -> dict:
    return {
        "jobs": {
            f"j{at}": {"command": command, "needs": [f"j{at - 1}"] if at else []} for at in range(length)
        }
    }


def fan_out(width: int) -> dict:
    return {"jobs": {f"j{at}": {"command": "true", "needs": ["j0"] if at else []} for at in range(width + 1)}}


def hand_over(client: rota.Client) -> Iterator[tuple]:
    for label, more in [("", ""), (", with an output", "; : >$ROTA_OUTPUT_DIR/f")]:
        seconds_for(client, chain(101, f"date +%s.%N >>stamps{more}"))
        stamps = list(map(float, Path("stamps").read_text().split()))
        Path("stamps").unlink()
        gaps = [1000 * (later - earlier) for earlier, later in zip(stamps, stamps[1:], strict=False)]  # noqa: RUF007
        median, p95 = statistics.median(gaps), statistics.quantiles(gaps, n=20)[-1]
        yield (
            f"From one job's command to the next one's{label}",
            f"{median:.0f} ms, p95 {p95:.0f} ms",
            "",
            "50 ms",
            p95 <= 50,
        )


def growth(client: rota.Client) -> Iterator[tuple]:
    for name, make, size in [("chain", chain, 1000), ("fan-out", fan_out, 10_000)]:
        tenth, whole = seconds_for(client, make(size // 10)), seconds_for(client, make(size))
        beside = f"a tenth of it {tenth:.1f} s"
        yield f"A {name} of {size:,} jobs", f"{whole:.1f} s", beside, "in proportion", whole <= 13 * tenth
    began = time.perf_counter()
    space = {"x": {"start": 1, "end": 100_000, "step": 1}}
    sweep = client.submit({"command": "true ${{ params.x }}", "sweep": {"params": space}})
    accepted = time.perf_counter() - began
    sweep.cancel()
    sweep.wait()
    yield "Accepting a grid of 100,000", f"{1000 * accepted:.0f} ms", "", "at once", accepted < 1


def metrics(client: rota.Client) -> Iterator[tuple]:
    def listing_ms() -> float:
        time.sleep(0.01)
        began = time.perf_counter()
        client.jobs(state="running")
        return 1000 * (time.perf_counter() - began)

    def store() -> None:
        job = client.submit({"command": f"seq {POINTS} | sed 's/.*/::metric step=& loss=0.&/'"}).wait()
        assert job.metrics(points=100)[0]["count"] == POINTS

    at_rest, under_load, began = [listing_ms() for _ in range(100)], [], time.perf_counter()
    (storing := threading.Thread(target=store)).start()
    while storing.is_alive():
        under_load.append(listing_ms())
    seconds = time.perf_counter() - began
    busy, calm = (statistics.quantiles(each, n=20)[-1] for each in (under_load, at_rest))
    yield f"Printing and storing {POINTS:,} points", f"{seconds:.1f} s", "", "20 s", seconds < 20
    yield "Listing jobs meanwhile, p95", f"{busy:.0f} ms", f"at rest {calm:.0f} ms", "100 ms", busy < 100


def search(client: rota.Client, seed: int, *, stops_early: bool) -> tuple[float, float]:
    """The seconds that its trials ran, and the best model's accuracy on the test set."""
    spec = YAML(typ="safe").load(EXAMPLE / "job.yaml") | {"code": str(EXAMPLE)}
    spec["jobs"]["train"]["sweep"] |= {"seed": seed} | ({} if stops_early else {"early_stopping": False})
    _, train, evaluate = (client.job(each["id"]).info() for each in client.submit(spec).wait().info()["jobs"])
    return sum(trial["duration"] for trial in train["jobs"]), evaluate["values"]["test_accuracy"]


def early_stopping(client: rota.Client) -> Iterator[tuple]:
    runs = ([search(client, seed, stops_early=each) for seed in SEEDS] for each in (True, False))
    (seconds, accuracy), (all_seconds, all_accuracy) = (
        map(statistics.mean, zip(*each, strict=True)) for each in runs
    )
    saved = f"{seconds:.0f} s of trials ({1 - seconds / all_seconds:.0%} less), {accuracy:.1%} accuracy"
    yield (
        "The search example, stopping early",
        saved,
        f"without: {all_seconds:.0f} s, {all_accuracy:.1%}",
        "",
        True,
    )


if __name__ == "__main__":
    with server({"local": {"cpu": SLOTS}}) as (served, _):
        report([row for part in (hand_over, growth, metrics, early_stopping) for row in part(served)])
