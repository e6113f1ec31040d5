"""What tasks write in their working folder is kept, and later attempts begin with it."""

import os

import pytest

import rota
from tests.support.files import contents, downloaded, with_code
from tests.support.site import finished, output, printed, reaches
from tests.support.waiting import eventually

SMALL = {"cpu": 0.1}


@pytest.fixture(autouse=True)
def _code(tmp_path):
    with_code(tmp_path, {"train.py": "pass\n", "conf/a.yaml": "a: 1\n", "out/.gitkeep": ""})


def test_what_is_created_or_changed_is_an_output_but_not_the_code_or_caches(site):
    job = site.run(
        """mkdir -p env/lib __pycache__ hub out/empty
        touch env/pyvenv.cfg env/lib/x __pycache__/a hub/CACHEDIR.TAG
        echo m >out/model.pt; ln -s model.pt out/best; echo 'a: 2' >conf/a.yaml; rm train.py
        echo odd >"$(printf -- '-a b\\\\\\nc*')"; echo hidden >.h; chmod 0 .h
        echo 1 >both; echo 2 >${{ job.outputs }}/both; echo c >${{ job.checkpoints }}/c
        echo dos >'out\\run'; truncate -s 2M ${{ job.checkpoints }}/hole""",
        code="code",
    )
    assert downloaded(job) == {
        "out/model.pt": "m\n",
        "out/best": "m\n",
        "conf/a.yaml": "a: 2\n",
        "-a b\\\nc*": "odd\n",
        "out\\run": "dos\n",
        ".h": "hidden\n",
        "both": "2\n",
        "working-folder/both": "1\n",
    }
    assert downloaded(job, "checkpoints") == {"c": "c\n", "hole": "\0" * 2**21}


def test_outputs_narrows_it_and_a_pattern_that_finds_nothing_is_named(site):
    job = site.run(
        "mkdir -p out/tmp logs .cache; touch out/m out/tmp/t logs/a.csv logs/b.txt .cache/c",
        code="code",
        outputs=["./out", "*.csv", "!out/tmp", ".cache", "modle.pt"],
    )
    assert set(downloaded(job)) == {"out/m", "logs/a.csv", ".cache/c"}
    assert job.info()["warnings"] == ["`outputs` names 'modle.pt', and no task wrote that"]


def test_a_job_whose_outputs_name_nothing_that_it_wrote_is_warned(site):
    job = site.run("touch model.pt", code="code", outputs=["*.pth", "typo"], replicas=2, resources=SMALL)
    assert [warning.split("'")[1] for warning in job.info()["warnings"]] == ["*.pth", "typo"]


def test_a_file_that_is_replaced_by_another_of_its_size_and_time_has_changed(site, tmp_path):
    with_code(tmp_path, {"conf/b.yaml": "b: 2\n"})
    script = """
    [ $RANK = 1 ] || exit 0
    [ $ROTA_ATTEMPT = 2 ] && exec mv last best
    mv conf/b.yaml conf/a.yaml; echo A >best; echo B >last; touch -r best last; exit 1"""
    job = site.run(script, code="code", replicas=2, retries=1, backoff=0, resources=SMALL)
    assert downloaded(job) == {"conf/a.yaml": "b: 2\n", "best": "B\n"}


@pytest.mark.parametrize("again", ["retries", "restarts"])
def test_what_a_task_writes_above_its_working_folder_is_kept_and_resumed(site, again):
    script = "mkdir -p ../results; echo run >>../results/log; [ $(wc -l <../results/log) = 2 ]"
    job = site.run(script, code="code", backoff=0, **{again: 1})
    assert downloaded(job) == {"parent-folder/results/log": "run\nrun\n"}


def test_a_link_that_an_earlier_attempt_lost_is_named(site):
    job = site.run(
        "[ -e done ] || { ln -s /usr data; touch done; exit 1; }", code="code", retries=1, backoff=0
    )
    assert job.info()["warnings"] == ["the link 'data' is not kept, since '/usr' lies outside its folder"]


def test_each_rank_resumes_from_what_all_left_and_deletions_hold(site):
    script = """
    echo "sees $(cat out/*/* 2>/dev/null | xargs)"
    echo same >config
    mkdir out/step-$ROTA_ATTEMPT; echo $ROTA_ATTEMPT.$RANK >out/step-$ROTA_ATTEMPT/rank-$RANK
    [ $RANK != 0 ] || rm -rf out/step-$((ROTA_ATTEMPT - 2))
    echo written; [ $ROTA_ATTEMPT = 3 ] || sleep 600"""
    job = site.submit(script, code="code", replicas=2, resources=SMALL)
    for attempt in (1, 2):
        for task in ("main-0", "main-1"):
            printed(job, "written", task=task, attempt=attempt)
        if attempt == 2:
            assert len(downloaded(job)) == 5
        job.pause()
        reaches(job, "paused")
        job.resume()
        eventually(lambda attempt=attempt: job.info()["attempt"] > attempt)
    assert finished(job)["warnings"] == []
    for task in ("main-0", "main-1"):
        assert "sees 1.0 1.1 2.0 2.1" in output(job, task=task, attempt=3)
    assert set(downloaded(job)) == {"config", *(f"out/step-{n}/rank-{r}" for n in (2, 3) for r in (0, 1))}


def test_a_task_that_restarts_alone_keeps_its_own_files_and_finds_the_others(site):
    first, second = site.gate(), site.gate()
    script = f"""
    if [ $RANK = 1 ]; then echo early >theirs; echo written; {second.wait}; echo late >theirs; exit; fi
    [ -e own ] || {{ echo own >own; echo kept >$ROTA_OUTPUT_DIR/kept; {first.wait}; exit 1; }}
    echo "found $(cat own theirs $ROTA_OUTPUT_DIR/kept | xargs)" """
    job = site.submit(script, code="code", replicas=2, restarts=1, backoff=0, resources=SMALL)
    printed(job, "written")
    first.open()
    printed(job, "found own early kept")
    second.open()
    assert finished(job)["warnings"] == []
    assert downloaded(job) == {"own": "own\n", "theirs": "late\n", "kept": "kept\n"}


def test_a_named_folder_is_one_for_all_tasks_and_lasts(site):
    script = """
    [ $RANK$ROTA_ATTEMPT != 01 ] || ln -s $PWD/out/1.0 out/latest
    touch out/$ROTA_ATTEMPT.$RANK; echo $RANK >private
    until [ -e out/$ROTA_ATTEMPT.0 ] && [ -e out/$ROTA_ATTEMPT.1 ]; do sleep 0.1; done
    [ -e out/.gitkeep ] && [ $(cat private) = $RANK ] && [ -e out/1.1 ] && [ $ROTA_ATTEMPT = 2 ]"""
    job = site.run(script, code="code", outputs=["out"], replicas=2, retries=1, backoff=0, resources=SMALL)
    assert set(downloaded(job)) == {"out/1.0", "out/1.1", "out/2.0", "out/2.1", "out/latest"}


def test_a_task_that_replaces_a_shared_folder_loses_no_file_and_is_told(site):
    script = "[ $RANK = 1 ] || { rm -rf out; mkdir out; }; touch out/$RANK"
    job = site.run(script, code="code", outputs=["out"], replicas=2, resources=SMALL)
    assert set(downloaded(job)) == {"out/0", "out/1"}
    assert job.info()["warnings"][0].startswith("main-0 replaced the shared folder 'out' with one of its own")


def test_with_no_outputs_each_attempt_has_a_clean_folder(site):
    job = site.run("mkdir fresh && [ $ROTA_ATTEMPT = 2 ]", code="code", outputs=[], retries=1, backoff=0)
    assert job.files() == []


def test_a_clone_resumes_with_times_modes_and_holes(site, tmp_path):
    script = """
    [ ! -e out/key ] || exec stat -c 'found %n %Y %a %s' out/old out/old/f out/key out/db
    mkdir out/old; echo f >out/old/f; chmod 666 out/old/f; chmod 700 out/old
    touch -d @1500000000 out/old/f out/old
    echo k >out/key; chmod 600 out/key; touch -d @0 out/key; echo not-resumed >$ROTA_OUTPUT_DIR/o
    echo data >out/db; truncate -s 100G out/db; echo end >>out/db"""
    clone = site.run(script, code="code").clone(resume=True)
    finished(clone)
    found = {line.split()[1]: line.split()[2:] for line in output(clone).splitlines()}
    assert (found["out/old"][0], found["out/old/f"][0], found["out/key"][1]) == ("1500000000",) * 2 + ("600",)
    assert (found["out/old"][1], found["out/old/f"][1], found["out/key"][0]) == ("700", "666", "0")
    clone.download(tmp_path / "back")
    assert sorted(os.listdir(tmp_path / "back")) == ["out"]
    assert (tmp_path / "back/out/old/f").stat().st_mtime == 1_500_000_000
    with (tmp_path / "back/out/db").open("rb") as file:
        assert (file.read(6), file.seek(100 * 1024**3 - 1), file.read()) == (
            b"data\n\0",
            100 * 1024**3 - 1,
            b"\0end\n",
        )
        assert os.fstat(file.fileno()).st_blocks < 4096


def test_a_job_that_left_nothing_cannot_be_resumed(site):
    with pytest.raises(rota.Conflict, match="left nothing"):
        site.run("true", code="code").clone(resume=True)


def test_a_role_with_its_own_code_has_outputs_at_the_paths_that_it_sees(site, tmp_path):
    with_code(tmp_path, {"other.py": ""}, "other")
    roles = {
        "a": {"code": "code", "command": "[ -e out/a ] || { echo a >out/a; exit 1; }", "resources": SMALL},
        "b": {"code": "other", "command": "echo b >b; [ -e other.py ]", "resources": SMALL},
    }
    job = site.run(roles=roles, retries=1, backoff=0)
    job.download(tmp_path / "back")
    assert contents(tmp_path / "back") == {"out/a": "a\n", "b": "b\n"}
