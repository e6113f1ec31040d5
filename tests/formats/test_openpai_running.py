"""Jobs in OpenPAI's formats, run for real."""

import json
import os

import pytest

import rota
from tests.support.openpai import PLUGINS, v1, v1_role, v2, v2_role
from tests.support.site import finished, output
from tests.support.waiting import eventually

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def run(site, given, state="succeeded", **options):
    finished(job := site.client.submit(given, **options), state)
    return job


def test_a_v1_job_sees_its_variables_and_ends_by_its_count(local, tmp_path):
    ports = [{"label": "rpc.A", "portNumber": 2}]
    script = "env | grep -E '^(PAI_|FLAG)'; echo 1 >$PAI_OUTPUT_DIR/model"
    roles = [
        v1_role("ps-server", "sleep 600", taskNumber=2),
        v1_role("worker", script, portList=ports, minSucceededTaskCount=1),
    ]
    file = tmp_path / "job.json"
    job = v1(*roles, dataDir="$PAI_DEFAULT_FS_URI/$PAI_USERNAME/$PAI_JOB_NAME", jobEnvs={"FLAG": True})
    file.write_text("// a comment\n" + json.dumps(job))
    job = run(local, file)
    seen, info = dict(line.split("=", 1) for line in output(job, task="worker-0").splitlines()), job.info()
    assert [task["state"] for task in info["tasks"]] == ["cancelled", "cancelled", "succeeded"]
    assert [each["path"] for each in job.files("outputs")] == ["model"]
    first, second = map(int, seen["PAI_CONTAINER_HOST_rpc_A_PORT_LIST"].split(","))
    http, ssh = seen["PAI_CONTAINER_HOST_PORT"], seen["PAI_CONTAINER_SSH_PORT"]
    servers = ",".join(f"127.0.0.1:{seen[f'PAI_PORT_LIST_ps_server_{index}_http']}" for index in (0, 1))
    assert second == first + 1
    expected = {
        "FLAG": "true",
        "PAI_JOB_NAME": "first",
        "PAI_USER_NAME": info["owner"],
        "PAI_DATA_DIR": f"/{info['owner']}/first",
        "PAI_TASK_ROLE_LIST": "ps-server,worker",
        "PAI_TASK_ROLE_COUNT": "2",
        "PAI_TASKS_NUM": "3",
        "PAI_TASK_ROLE_TASK_COUNT_ps_server": "2",
        "PAI_CURRENT_TASK_ROLE_NAME": "worker",
        "PAI_CURRENT_TASK_ROLE_CURRENT_TASK_INDEX": "0",
        "PAI_CURRENT_TASK_ROLE_TASK_COUNT": "1",
        "PAI_HOST_IP_ps_server_1": "127.0.0.1",
        "PAI_CONTAINER_HOST_IP": "127.0.0.1",
        "PAI_TASK_ROLE_ps_server_HOST_LIST": servers,
        "PAI_TASK_ROLE_worker_HOST_LIST": f"127.0.0.1:{http}",
        "PAI_worker_0_rpc_A_PORT": f"{first},{second}",
        "PAI_CONTAINER_HOST_PORT_LIST": f"rpc_A:{first},{second};http:{http};ssh:{ssh};",
        "PAI_RESOURCE_worker": "0,0.1,256,64",
        "PAI_MIN_SUCCEEDED_TASK_COUNT_worker": "1",
    }
    assert {name: seen.get(name) for name in expected} == expected


def test_a_v1_job_succeeds_if_no_count_is_reached(local):
    role = v1_role(command="exit $PAI_TASK_INDEX", taskNumber=2, minFailedTaskCount=2)
    info = run(local, v1(role)).info()
    assert [task["state"] for task in info["tasks"]] == ["succeeded", "failed"]


def test_a_v1_job_fetches_its_code_unless_it_has_it(local, tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    (hdfs := tmp_path / "bin" / "hdfs").write_text('#!/bin/sh\nmkdir "$4/lib"; echo "$3" >"$4/lib/from"')
    hdfs.chmod(0o755)
    monkeypatch.setenv("PATH", f"{hdfs.parent}:{os.environ['PATH']}")
    monkeypatch.chdir(tmp_path)
    for folder in ("hdfs://a/lib", "hdfs://b/lib"):
        job = run(local, v1(v1_role(command="cat lib/from", taskNumber=2), codeDir=folder))
        assert output(job) == "hdfs://a/lib\n" * 2
    assert not list(tmp_path.glob(".code*"))


def test_a_v2_job_ends_with_one_role_and_runs_its_plugins_around_its_commands(local):
    plugins = [
        {
            "plugin": "cmd",
            "parameters": {"preCommands": ["cd /", "false", "echo pre"]},
            "failurePolicy": "ignore",
        },
        {
            "plugin": "cmd",
            "parameters": {"postCommands": ["echo post <% $parameters.n %>"]},
            "taskroles": ["b"],
        },
    ]
    names = "$PAI_JOB_NAME $PAI_VIRTUAL_CLUSTER $PAI_TASK_ROLE_INSTANCES"
    role = v2_role("echo \\", names, '[ "$PWD" != / ]', "exit 0")
    job = v2(a=v2_role("sleep 600"), b=role, parameters={"n": 1}, extras={PLUGINS: plugins})
    job = run(local, job, params={"n": 2})
    assert output(job, task="b-0") == f"pre\n{job.info()['owner']}~second default a:0,b:0\npost 2\n"


@pytest.mark.parametrize("command", ["false", "false | true", "echo $UNSET_NAME"])
def test_a_v2_job_stops_at_its_first_error(local, command):
    job = run(local, v2(main=v2_role(command, "echo went on")), "failed")
    assert "went on" not in output(job)


def test_a_v2_secret_reaches_the_task_and_nothing_else(local, tmp_path):
    value = 'it\'s a "planted" $x'
    commands = [
        f"printf %s {quote}<% $secrets.db.key %>{quote} >>{tmp_path}/seen" for quote in ("", "'", '"')
    ]
    file = tmp_path / "job.yaml"
    role = v2_role(*commands, "echo <% $secrets.db.key %>")
    file.write_text(json.dumps(v2(main=role, secrets={"db": {"key": value}})))
    told = [local.cli(*command, file) for command in (["run", "--dry-run"], ["convert"], ["check", "--json"])]
    assert "PAI_SECRET" not in str(local.client.secrets())
    job = run(local, file)
    assert (tmp_path / "seen").read_text() == value * 3
    assert "planted" not in str([told, job.info(), job.record(), output(job)])
    local.client.delete_secret("PAI_SECRET_second_db_key")
    with pytest.raises(rota.InvalidInput, match="rota secret set PAI_SECRET_second_db_key"):
        job.clone()


def test_a_waiting_job_keeps_its_secret_when_a_namesake_brings_another(local, tmp_path):
    role, file = v2_role(f"echo <% $secrets.key %> >{tmp_path}/$ROTA_JOB_ID"), tmp_path / "job.yaml"
    (node,) = local.client.status()["nodes"]
    local.cli("nodes", "drain", node["name"])
    ids = {}
    for value in ("earlier", "later"):
        file.write_text(json.dumps(v2(main=role, secrets={"key": value})))
        ids[value] = local.cli("run", "-d", file).stdout.strip()
    local.cli("nodes", "undrain", node["name"])
    for value, id in ids.items():
        assert (local.client.job(id).wait().state, (tmp_path / id).read_text()) == ("succeeded", f"{value}\n")


@pytest.mark.cluster
def test_tasks_reach_each_other_at_their_pai_addresses_on_kubernetes(kubernetes):
    role = v2_role("ssh -p $PAI_PORT_LIST_worker_0_ssh $PAI_HOST_IP_worker_0 hostname")
    extras = {PLUGINS: [{"plugin": "ssh", "parameters": {"jobssh": True}}]}
    job = v2(os.environ["ROTA_TEST_IMAGE"], master=role, worker=v2_role("sleep 600"), extras=extras)
    assert output(run(kubernetes, job), task="master-0") == "worker-0\n"


def test_an_octopus_job_ends_with_its_main_role_and_not_before(local):
    gate, count = local.gate(), {"minSucceededTaskCount": 1}
    roles = [
        v1_role("early", "true", isMainRole=False, **count),
        v1_role("ps", "sleep 600", isMainRole=False, **count),
        v1_role("chief", gate.wait, isMainRole=True, needIBDevice=True, **count),
    ]
    job = local.client.submit(v1(*roles))
    eventually(lambda: [task["state"] for task in job.info()["tasks"]][:1] == ["succeeded"], "the early role")
    gate.open()
    assert [task["state"] for task in finished(job)["tasks"]] == ["succeeded", "cancelled", "succeeded"]
    assert job.record()["spec"]["infiniband"]
