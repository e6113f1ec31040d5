"""`rota simulate`, and its files as people save them."""

import json
import subprocess
from pathlib import Path

import pytest

import rota
from rota.simulator import files
from rota.simulator.replay import replay
from rota.simulator.timeline import timeline_of
from rota.simulator.workload import Workload
from tests.support import needs
from tests.support.site import BIN
from tests.support.workloads import job, nodes, workload

NODES = "name,cpu,memory_mib,gpu,gpu_model\nn1,16,65536,2,T4\n"
QUEUES = "name,gpu\nvision,1\nspeech,1\n"
HEADER = "name,queue,submit_s,duration_s,replicas,cpu,memory_mib,gpu,gpu_model"
JOBS = f"{HEADER}\n=wide,vision,0,1000,1,4,1024,2,\nhalves,speech,100,50,2,1.5,2048,0.5,A100|T4\n"


def simulate(*flags, exits=0, **tables):
    for name, text in ({"nodes": NODES, "queues": QUEUES, "jobs": JOBS} | tables).items():
        Path(f"{name}.csv").write_text(text)
    command = [
        BIN / "rota",
        "simulate",
        "--nodes",
        "nodes.csv",
        "--jobs",
        "jobs.csv",
        "--queues",
        "queues.csv",
    ]
    result = subprocess.run([*command, *flags], capture_output=True, text=True)
    assert (result.returncode, "Traceback" in result.stderr) == (exits, False), result.stderr
    return result


def jobs_in(text):
    Path("jobs.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    Path("queues.csv").write_text(QUEUES)
    files.read_queues(read := Workload(), Path("queues.csv"))
    files.read_jobs(read, Path("jobs.csv"), with_times=True)
    return read.jobs


def test_runs_and_figures():
    report = json.loads(simulate("--out", "runs.csv", "--json").stdout)
    assert Path("runs.csv").read_text().splitlines() == [
        "name,replica,node,devices,start_s,end_s",
        "'=wide,0,n1,0|1,0,110",
        "'=wide,0,n1,0|1,160,1110",
        "halves,0,n1,0,110,160",
        "halves,1,n1,0,110,160",
    ]
    assert (report["wait_s"]["max"], report["delay_s"]["mean"], report["completion_s"]["mean"]) == (
        10,
        60,
        585,
    )
    assert (report["preemptions"], report["within_guarantee"], report["span_s"]) == (1, 1, 1110)
    assert report["utilisation"] == pytest.approx((2 * 1060 + 50) / (2 * 1110), abs=1e-5)
    assert [(each["name"], round(each["share"], 3)) for each in report["queues"]] == [
        ("speech", 0.023),
        ("vision", 0.977),
    ]
    assert not Path("unused-home").exists()


def test_a_job_that_can_never_run_is_named():
    assert "1 job never ran, such as =wide: it needs 2 GPUs" in simulate("--policy", "FIFO").stderr


def test_packing_drops_what_does_not_fit():
    jobs = "name,gpu\na,0.6\nb,2\nc,0.6\nd,0.6\ne,0.4\n"
    assert (
        "3 of 5 jobs fit, and hold 80.00% of 2 GPUs"
        in simulate("--pack", "--out", "runs.csv", jobs=jobs).stdout
    )
    assert Path("runs.csv").read_text().splitlines()[1:3] == ["a,0,n1,0,0,inf", "c,0,n1,1,0,inf"]


@pytest.mark.parametrize(
    ("flags", "start", "last_row"),
    [
        ([], "1 of 1 job ran in 9s, on nodes with no GPUs,", "default 1 0s 0s 9s"),
        (["--pack"], "1 of 1 job fit on nodes with no GPUs.", "default 1"),
    ],
)
def test_nodes_with_no_gpus_get_no_figures_about_them(flags, start, last_row):
    tables = {"nodes": NODES.replace("2,T4", "0,"), "jobs": "name,submit_s,duration_s,gpu\na,0,9,0\n"}
    first, *_, last = simulate(*flags, **tables).stdout.splitlines()
    assert (first[: len(start)], last.split()) == (start, last_row.split())


@pytest.mark.slow
def test_plots():
    needs.module("matplotlib")
    assert (
        "█"
        in simulate(
            "--plot", "plot.svg", queues=QUEUES + "$^$,0\n", jobs=JOBS + "odd,$^$,0,9,1,1,1,0,\n"
        ).stdout
    )
    assert "speech" in Path("plot.svg").read_text()
    assert "not supported" in simulate("--plot", "plot.doc", exits=2).stderr


def test_a_timeline_holds_the_means_of_its_steps():
    outcomes = replay(workload(nodes(1), [job("a", 0, 150, 4), job("b", 50, 50, 2)]))
    assert timeline_of(outcomes, 2, is_packed=False) == (200, {"default": [4, 3]}, [1, 1])


def test_no_input_is_overwritten():
    assert "would be overwritten" in simulate("--out", "./jobs.csv", exits=2).stderr
    assert Path("jobs.csv").read_text() == JOBS


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + JOBS.replace("\n", "\r\n"),
        JOBS.replace("\n", "\r"),
        JOBS.replace(",", "\t"),
        JOBS.replace(",", ";").replace(".", ","),
        JOBS.replace(",", ";").replace(".", ",").replace("1024", "1.024").replace("1000", "1\xa0000"),
        JOBS.replace("1024", '"1,024"').replace("1000", "1.00E+03"),
        JOBS.replace(",", " , "),
        f'sep=,\n"Jobs, by name",,\n,,,\n\n{JOBS},,,,,,,,\n\n',
        JOBS.replace(HEADER, "Name,Queue,Submit (s),DURATION_S,Replicas,CPU,Memory MiB,GPU,gpu-model"),
        JOBS.replace("vision", "Vision").replace("A100|T4", "T4 | A100"),
        f"{JOBS}Total,,100,1050,3,5.5,3072,2.5,\n",
        JOBS.replace(",2,\n", ",2\n").replace("A100|T4\n", '"A100|T4"'),
        JOBS.replace("\nhalves", f"\n{HEADER}\nhalves"),
        "".join(f",{line},\n" for line in JOBS.splitlines()),
    ],
)
def test_a_spreadsheets_file_reads_as_a_clean_one(saved):
    assert jobs_in(saved) == jobs_in(JOBS)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no header was found"),
        (HEADER, "no row below the header"),
        (JOBS.replace("duration_s", "length"), "the header lacks duration_s"),
        (JOBS.replace("replicas", "gpu"), "two columns are named gpu"),
        (JOBS.encode("utf-16"), "save it as CSV UTF-8"),
        (JOBS.replace("halves", "=wide"), "jobs.csv:3: name: '=wide' is used twice"),
        (JOBS.replace("speech", "speach"), "did you mean 'speech'"),
        (JOBS.replace("0.5", "1.5"), "a fraction of one"),
        (JOBS.replace(",2,\n", ',2,"T4\n'), "jobs.csv:2: .* is a quote left open"),
        (JOBS[: JOBS.index(",2,1.5")], "jobs.csv:3: ends before the column gpu"),
        (JOBS.replace("1.5", "1,5"), "more values than the header"),
        (JOBS.replace("1000", "nan"), "duration_s: expected a number"),
        (JOBS.replace("1000", "-1"), "duration_s: expected a number"),
        (JOBS.replace("1000", ""), "duration_s: is empty"),
        (JOBS.replace("50,2", "50,1e9"), "replicas: expected a number from 1 to 10,000"),
        (f'{HEADER}\na,vision,0,"1,250",1,1,1,1,\n', "could be 1250 or 1.2500"),
        (f"{HEADER}\na,vision,0,1.250,1,1,1,1,\n".replace(",", ";"), "could be 1250 or 1.2500"),
    ],
)
def test_a_bad_file_gets_a_message(text, message):
    with pytest.raises(rota.InvalidInput, match=message):
        jobs_in(text)


def test_a_misspelt_column_is_not_dropped_silently():
    assert "did you mean 'replicas'" in simulate(jobs=JOBS.replace("replicas", "replica")).stderr


def test_a_row_of_totals_is_not_a_node():
    result = simulate("--json", nodes=f"{NODES}n2,16,65536,4,T4\nTOTAL,32,131072,6,\n")
    assert (json.loads(result.stdout)["gpus"], "'TOTAL' adds up the others" in result.stderr) == (6, True)
    assert jobs_in(JOBS.replace("halves", "sum"))[1].name == "sum"


def test_guarantees_beyond_the_nodes_get_a_warning():
    result = simulate(queues="name,gpu\nvision,3\nspeech,0\n")
    assert "guaranteed 3 GPUs together, but the shared nodes have 2 GPUs" in result.stderr
    assert "speech 1 0 " in " ".join(result.stdout.split())
