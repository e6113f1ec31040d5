"""What a task is given."""

import json

import pytest

import rota
from tests.support.site import finished, output

AWKWARD = ["a b=c", 'it\'s "x"', "$HOME", "$(id)", "pa$$word", "two\nlines", "", "`id`", "*", "训练"]
DUMP_ENV = ["python3", "-c", "import json, os; print(json.dumps(dict(os.environ)))"]
DUMP_ARGUMENTS = "import json, sys; print(json.dumps(sys.argv[1:]))"


def env_of(job, task):
    return json.loads(output(job, task=task))


def test_tasks_know_themselves_and_their_peers(site):
    job = site.run(
        roles={
            "ps": {"command": "sleep 600", "helper": True, "ports": ["rpc"], "resources": {"cpu": 0.1}},
            "worker": {
                "command": DUMP_ENV,
                "replicas": 2,
                "ports": {"data": {"count": 2}},
                "resources": {"cpu": 0.1},
            },
        }
    )
    for index in (0, 1):
        env = env_of(job, f"worker-{index}")
        peers = json.loads(env["ROTA_PEERS"])
        assert (env["ROTA_JOB_ID"], env["ROTA_ROLE"], env["ROTA_ATTEMPT"]) == (job.id, "worker", "1")
        assert env["ROTA_INDEX"] == env["RANK"] == env["PET_NODE_RANK"] == str(index)
        assert env["WORLD_SIZE"] == "2"
        assert env["MASTER_ADDR"] == peers["worker"][0]["host"]
        assert int(env["ROTA_PORT_DATA"]) == peers["worker"][index]["ports"]["data"]
        assert list(peers["ps"][0]["ports"]) == ["rpc"]
        assert json.loads(env["TF_CONFIG"])["task"] == {"type": "worker", "index": index}
        assert env["PYTHONUNBUFFERED"] == "1"


def test_a_shell_script_can_list_the_tasks_and_name_its_job(site):
    script = 'echo ${{ job.user }} ${{ job.queue }} $ROTA_PORT_RPC; cat "$ROTA_TASKS"'
    job = site.run(script, replicas=2, resources={"cpu": 0.1}, ports={"rpc": {"count": 2}})
    own, first, second = (line.split() for line in output(job, task="main-1").splitlines())
    assert own[:2] == [job.info()["owner"], "default"]
    assert (first[:2], second[:2]) == (["main", "0"], ["main", "1"])
    assert second[3:] == [f"rpc={own[2]},{int(own[2]) + 1}"]


def test_the_hostfile_has_a_slot_for_each_task(site):
    job = site.run('cat "$ROTA_HOSTFILE"', replicas=3, resources={"cpu": 0.1})
    lines = output(job, task="main-0").splitlines()
    assert sum(int(line.partition(" slots=")[2]) for line in lines) == 3


def test_a_task_reaches_a_peer_at_its_host_and_port(site):
    serve = (
        "import os, socket; s = socket.create_server(('', int(os.environ['ROTA_PORT_RPC'])))\n"
        "while True: s.accept()[0].sendall(b'hello')"
    )
    ask = (
        "import json, os, socket, time; peer = json.loads(os.environ['ROTA_PEERS'])['ps'][0]\n"
        "while (s := socket.socket()).connect_ex((peer['host'], peer['ports']['rpc'])): time.sleep(0.02)\n"
        "print(s.recv(5).decode())"
    )
    small = {"resources": {"cpu": 0.1}}
    job = site.run(
        roles={
            "ps": {"command": ["python3", "-c", serve], "ports": ["rpc"], "helper": True, **small},
            "worker": {"command": ["python3", "-c", ask], **small},
        }
    )
    assert output(job, task="worker") == "hello\n"


@pytest.mark.parametrize(("cpu", "threads"), [(0.2, "1"), (1, "1"), (2, "2")])
def test_thread_counts_follow_the_cpus(site, cpu, threads):
    assert env_of(site.run(DUMP_ENV, resources={"cpu": cpu}), "main-0")["OMP_NUM_THREADS"] == threads


def test_a_roles_env_goes_over_the_jobs_and_that_over_rotas_defaults(site):
    job = site.run(
        env={"OMP_NUM_THREADS": 7, "A": "job", "B": "job"},
        roles={"w": {"command": DUMP_ENV, "env": {"B": "role"}}},
    )
    env = env_of(job, "w-0")
    assert (env["OMP_NUM_THREADS"], env["A"], env["B"]) == ("7", "job", "role")


def test_awkward_values_arrive_unchanged_as_variables(site):
    values = {f"V{at}": value for at, value in enumerate(AWKWARD)}
    env = env_of(site.run(DUMP_ENV, env=values), "main-0")
    assert {name: env[name] for name in values} == values


def test_awkward_values_arrive_unchanged_as_arguments(site):
    assert json.loads(output(site.run(["python3", "-c", DUMP_ARGUMENTS, *AWKWARD]))) == AWKWARD


@pytest.mark.parametrize("quote", ["", '"', "'"])
def test_awkward_params_never_become_shell_syntax(site, quote):
    params = {f"p{at}": value for at, value in enumerate(AWKWARD)}
    words = " ".join(f"{quote}${{{{ params.{name} }}}}{quote}" for name in params)
    job = site.run(f"python3 -c '{DUMP_ARGUMENTS}' {words}", params=params)
    assert json.loads(output(job)) == AWKWARD


def test_setup_shares_its_shell_with_the_command(site):
    assert output(site.run(["printenv", "FROM_SETUP"], setup="export FROM_SETUP=yes")) == "yes\n"


def test_a_failed_setup_fails_the_task_before_its_command(site):
    job = site.run("echo ran", "failed", setup="echo one\n(exit 7)\necho two")
    assert (job.exit_code, output(job)) == (7, "one\n")


def test_code_is_the_working_folder_as_it_was_at_submission(site, tmp_path):
    (tmp_path / "code/sub").mkdir(parents=True)
    (tmp_path / "code/sub/data").write_text("first\n")
    (tmp_path / "code/link").symlink_to("sub/data")
    (tmp_path / "code/run.sh").write_text("#!/bin/sh\ncat link; ls\n")
    (tmp_path / "code/run.sh").chmod(0o755)
    (tmp_path / "code/.rotaignore").write_text("ignored\n")
    (tmp_path / "code/ignored").touch()
    job = site.submit("./run.sh", code="code")
    (tmp_path / "code/sub/data").write_text("second\n")
    finished(job)
    assert output(job) == "first\nlink\nrun.sh\nsub\n"
    assert output(job.clone().wait()) == output(job)


def test_a_secret_reaches_the_task_and_nothing_else(site):
    site.client.set_secret("API_KEY", "hunter2-$(x)-value")
    job = site.run(
        'echo "key=$API_KEY"; echo ${#API_KEY}; echo "::value k=$API_KEY"; exit 1',
        "failed",
        secrets=["API_KEY"],
    )
    assert output(job).startswith("key=***\n18\n")
    assert "hunter2" not in json.dumps([job.info(), job.record(), job.why(), site.client.secrets()])
    stored = (path.read_bytes() for path in site.home.path.rglob("*") if path.is_file())
    assert not any(b"hunter2" in content for content in stored)


def test_a_missing_secret_is_refused_at_submission(site):
    with pytest.raises(rota.InvalidInput, match="rota secret set NO_SUCH"):
        site.submit("true", secrets=["NO_SUCH"])


@pytest.mark.parametrize("name", ["n" * 64, "1_My.Job", "训练"])
def test_any_name_runs(site, name):
    assert site.run("true", name=name).info()["name"] == name


def test_roles_with_long_alike_names_stay_apart(site):
    names = ["R_" + "r" * 60 + last for last in "aA"]
    job = site.run(roles={name: {"command": "echo $ROTA_ROLE", "resources": {"cpu": 0.1}} for name in names})
    assert [output(job, task=name) for name in names] == [f"{name}\n" for name in names]


def test_a_name_of_300_characters_is_refused(site):
    with pytest.raises(rota.InvalidInput, match="255"):
        site.submit("true", name="n" * 300)


@pytest.mark.parametrize("keys", [{}, {"setup": ":"}], ids=["alone", "after setup"])
def test_an_assignment_that_stands_for_the_program_is_explained(site, keys):
    job = site.run(["CUDA_VISIBLE_DEVICES=0", "python", "x.py"], "failed", **keys)
    assert "is no command; ask for GPUs with `--gpu N`, or put `env` before it" in job.reason
