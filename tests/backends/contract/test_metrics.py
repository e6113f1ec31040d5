"""Event files and CSV logs become metrics on every backend."""

from tests.support.event_files import event_file
from tests.support.site import finished, printed
from tests.support.waiting import eventually


def curves(job):
    return {
        (each["name"], each["task"]): dict(zip(each["steps"], each["values"], strict=True))
        for each in job.metrics()
    }


def test_files_are_read_live_and_to_their_end_wherever_a_task_writes_them(site, tmp_path):
    whole, gate = event_file([("Loss/val", step, step / 4) for step in (10, 20, 30)]), site.gate()
    (tmp_path / "old").mkdir()
    (tmp_path / "old/a.tfevents.0").write_bytes(event_file([("of the code", 1, 1)]))
    (tmp_path / "start").write_bytes(whole[:-50])
    (tmp_path / "rest").write_bytes(whole[-50:] + b"damaged at its end")
    command = f"""
        table() {{ mkdir -p "$1"; printf 'step,%s\\n1,2\\n' $2 >"$1/metrics.csv"; }}
        mkdir -p 'my logs/v0'; cat start >'my logs/v0/a.tfevents.1'; echo written; {gate.wait}
        cat rest >>'my logs/v0/a.tfevents.1'; table .cache cached; table ../beside above
        table $ROTA_OUTPUT_DIR output; table $ROTA_CHECKPOINT_DIR/deep checkpoint
    """
    job = site.submit(command, code=str(tmp_path), outputs=["model"])
    printed(job, "written")
    assert eventually(lambda: curves(job)) == {("Loss/val", "main-0"): {10: 2.5}}
    gate.open()
    assert "my logs/v0/a.tfevents.1 cannot be read in part" in finished(job)["warnings"][0]
    assert curves(job) == {("Loss/val", "main-0"): {10: 2.5, 20: 5, 30: 7.5}} | {
        (name, "main-0"): {1: 2} for name in ("above", "checkpoint", "output")
    }


def test_a_sweep_over_files_has_one_curve_across_attempts_and_reads_no_restored_file_again(site):
    command = """
        mkdir -p logs/version_$ROTA_ATTEMPT; cd logs/version_$ROTA_ATTEMPT
        [ $ROTA_ATTEMPT = 2 ] || { printf 'step,val loss\\n1,${{ params.x }}\\n2,0\\n' >metrics.csv; exit 1; }
        printf 'step,val loss\\n2,5\\n3,6\\n' >metrics.csv
    """
    plan = {"params": {"x": [2, 1]}, "metric": {"name": "val loss", "goal": "min", "summary": "best"}}
    sweep = site.run(command, sweep=plan, outputs=["logs"], retries=1, backoff=0.01)
    assert curves(sweep) == {("val loss", "main-0"): {1: 1, 2: 5, 3: 6}}
