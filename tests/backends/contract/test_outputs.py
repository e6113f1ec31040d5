"""Outputs, code and checkpoints come back."""

from unittest.mock import ANY

import pytest

import rota
from tests.support.files import contents
from tests.support.site import finished, printed


def test_outputs_merge_and_the_lowest_rank_wins(site, tmp_path):
    write = 'cd "$ROTA_OUTPUT_DIR"; mkdir d; echo $RANK >d/own$RANK; echo $RANK >same'
    job = site.run(write, replicas=2, resources={"cpu": 0.1})
    job.download(tmp_path / "out")
    assert contents(tmp_path / "out") == {
        "d/own0": "0\n",
        "d/own1": "1\n",
        "same": "0\n",
        "other-tasks/main-1/same": "1\n",
    }
    assert job.info()["warnings"] == [
        "main-0 and main-1 both wrote 'same'; main-1's is in other-tasks/main-1"
    ]


def test_a_failed_job_keeps_its_outputs(site):
    job = site.run('echo kept >"$ROTA_OUTPUT_DIR/f"; exit 1', "failed")
    assert job.files() == [{"path": "f", "kind": "file", "size": 5, "modified_at": ANY}]


def test_outputs_come_while_it_runs_and_after_a_cancel(site, tmp_path):
    job = site.submit(
        'echo early >"$ROTA_OUTPUT_DIR/f"; echo c >"$ROTA_CHECKPOINT_DIR/c"; echo up; sleep 600'
    )
    printed(job, "up")
    job.download(tmp_path / "live")
    job.download(tmp_path / "checkpoints", "checkpoints")
    job.cancel()
    finished(job, "cancelled")
    job.download(tmp_path / "after")
    assert contents(tmp_path / "live") == contents(tmp_path / "after") == {"f": "early\n"}
    assert contents(tmp_path / "checkpoints") == {"c": "c\n"}


def test_links_out_of_the_folder_and_pipes_are_left_out(site):
    job = site.run(
        'cd "$ROTA_OUTPUT_DIR"; echo x >f; ln -s f in; ln -s /etc/passwd out; ln -s .. up; mkfifo p'
    )
    assert [(file["path"], file["kind"]) for file in job.files()] == [("f", "file"), ("in", "link")]
    assert len(job.info()["warnings"]) == 3


def test_an_output_folder_swapped_for_a_link_gives_nothing(site):
    assert site.run('rmdir "$ROTA_OUTPUT_DIR" && ln -s /etc "$ROTA_OUTPUT_DIR"').files() == []


def test_one_folder_of_the_code_comes_back_with_progress(site, tmp_path):
    (tmp_path / "code/configs").mkdir(parents=True)
    (tmp_path / "code/configs/a.yaml").write_text("a: 1\n")
    (tmp_path / "code/train.py").write_text("pass\n")
    job = site.run("true", code="code")
    seen = []
    job.download(tmp_path / "back", "code", path="configs", progress=lambda *sizes: seen.append(sizes))
    assert contents(tmp_path / "back") == {"configs/a.yaml": "a: 1\n"}
    assert seen[-1] == (5, 5)
    with pytest.raises(rota.NotFound, match="did you mean 'configs'"):
        job.files("code", path="config")


def test_what_an_earlier_attempt_wrote_is_set_aside(site, tmp_path):
    write = 'echo $ROTA_ATTEMPT >>"$ROTA_OUTPUT_DIR/m.csv"; [ $ROTA_ATTEMPT = 2 ]'
    job = site.run(write, retries=1, backoff=0)
    job.download(tmp_path / "out")
    assert contents(tmp_path / "out") == {"m.csv": "2\n", "earlier-attempts/1/m.csv": "1\n"}
    assert "earlier-attempts" in job.info()["warnings"][0]


def test_hard_links_and_whole_paths_to_its_own_files_survive(site, tmp_path):
    site.run('cd "$ROTA_OUTPUT_DIR"; echo x >a; ln a b; mkdir d; ln -s "$PWD/a" d/c').download(
        tmp_path / "out"
    )
    assert contents(tmp_path / "out") == dict.fromkeys(["a", "b", "d/c"], "x\n")


def test_code_does_not_replace_an_edit_unless_forced(site, tmp_path):
    (tmp_path / "f").write_text("submitted")
    job = site.run("true", code=".")
    (tmp_path / "f").write_text("edited")
    with pytest.raises(rota.Conflict, match="--force"):
        job.download(tmp_path, "code")
    assert contents(tmp_path) == {"f": "edited"}
    job.download(tmp_path, "code", force=True)
    assert contents(tmp_path) == {"f": "submitted"}
