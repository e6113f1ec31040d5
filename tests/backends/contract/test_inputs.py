"""Inputs, piped input and env files reach the tasks, and do not come back as outputs."""

import json
import os

from tests.support.files import downloaded, with_code
from tests.support.site import finished, output


def test_data_and_another_jobs_outputs_lie_read_only_at_their_paths(site, tmp_path):
    with_code(tmp_path, {"train.py": ""})
    with_code(tmp_path, {"rows/a.csv": "rows\n", "vocabulary": "words\n"}, "data")
    base = site.run("echo model >model; yes | head -c 9000000 >large", code="code")
    inputs = {"data/rows": "data/rows", "words": "data/vocabulary", "base": f"job:{base.id}"}
    script = """cat data/rows/a.csv words base/model; wc -c <base/large; echo out >data/out
    for file in base/large data/rows/a.csv; do { echo spoilt >$file; } 2>/dev/null; done
    [ $ROTA_ATTEMPT = 2 ]"""
    if os.geteuid():
        # Only root can keep a task from writing to its own user's files.
        script = script.replace(" data/rows/a.csv; do", "; do")
    job = site.run(script, code="code", inputs=inputs, retries=1, backoff=0)
    assert output(job) == "rows\nwords\nmodel\n9000000\n" * 2
    assert (downloaded(job), job.info()["warnings"]) == ({"data/out": "out\n"}, [])
    assert len(downloaded(base)["large"]) == 9_000_000


def test_every_task_reads_the_piped_input_and_gets_the_env_file(site, tmp_path):
    (site.folder / "keys.env").write_text("API_KEY=hunter2hunter2\nWORKERS=1024\n")
    keys = site.job_defaults | {"command": "wc -l; echo ${#API_KEY} $API_KEY $WORKERS", "replicas": 2}
    (site.folder / "piped.json").write_text(json.dumps(keys | {"resources": {"cpu": 0.1}}))
    ran = site.cli("run", "-d", "--stdin", "--env-file", "keys.env", "piped.json", input=b"a\nb\n")
    finished(job := site.client.job(ran.stdout.strip()))
    assert [output(job, task=f"main-{rank}") for rank in (0, 1)] == ["2\n14 *** 1024\n"] * 2
