"""What DLWorkspace's and Apulis's files become."""

import json
from contextlib import suppress

import pytest

from rota.errors import InvalidInput
from rota.formats.dlworkspace import fields
from rota.formats.reading import Given, read_text
from rota.spec.loading import load_job
from tests.support.foreign import translated
from tests.support.plans import errors_of, plan_of, task_of

JOB = {"jobName": "digits", "jobtrainingtype": "RegularJob", "image": "lab/train:1", "cmd": "python train.py"}
DISTRIBUTED = {"jobtrainingtype": "PSDistJob", "numps": "1", "numpsworker": "3"}
SWEEP = {
    "hyperparametername": "DEPTH",
    "hyperparameterstartvalue": "2",
    "hyperparameterendvalue": "6",
    "hyperparameterstep": "2",
}
BLOB = {"accountName": "lab1", "accountKey": "blob-k3y", "containerName": "sets", "mountPath": "/mnt/sets/"}
LOGIN = {"registry": "https://hub.example.org", "username": "ci", "password": "pull-pa55"}


def spec_of(**given):
    return translated(JOB | given)[1].spec


def warned(**given):
    """The fields that got a warning."""
    return {warning.split(": ")[1] for warning in translated(JOB | given)[0].warnings}


def volumes_of(**given):
    return translated(JOB | given)[0].document.value.get("volumes", [])


def test_a_portals_file_needs_no_team_user_or_volume_and_gets_no_warning():
    blanks = dict.fromkeys(["workPath", "jobPath", "resourcegpu", "interactivePort", "logDir", "gpuType"], "")
    portal = blanks | {"dataPath": "./", "enableworkpath": True, "env": "[ ]", "interactivePorts": False}
    portal |= {"plugins": {"blobfuse": [dict.fromkeys(BLOB, "")]}, "envs": [{"name": "", "value": ""}]}
    portal |= dict.fromkeys(SWEEP, 0) | {"hyperparametername": "", "isParent": 1, "jobType": "training"}
    spec = spec_of(**portal)
    assert spec == spec_of()
    assert (spec.name, spec.queue, spec.priority, spec.preemptible) == ("digits", "default", 0, False)
    assert (spec.volumes, spec.ssh, spec.roles["master"].command) == ([], False, "python train.py")
    assert warned(**portal) == set()


def test_strings_other_letter_case_and_windows_line_ends_mean_the_same():
    clean = JOB | {"resourcegpu": 2, "preemptionAllowed": True, "jobPriority": 150, "cmd": "a\nb"}
    saved = JOB | {"ResourceGPU": " 2", "preemptionAllowed": "True", "jobPriority": "150", "cmd": "a\r\nb"}
    text = "\ufeff" + json.dumps(saved | {"jobtrainingtype": "regularjob"}, indent=1).replace("\n", "\r\n")
    spec = translated(clean)[1].spec
    assert translated(text)[1].spec == spec
    assert (spec.roles["master"].resources.gpu, spec.preemptible, spec.priority) == (2, True, 50)


def test_resources_and_placement():
    given = {"resourcegpu": 4, "gpuType": "V100", "cpurequest": "1500m", "memorylimit": "8Gi", "sku": "ND24"}
    spec = spec_of(**given, nodeSelector={"rack": 7}, vcName="vision", hostNetwork=1, isPrivileged="true")
    resources = spec.roles["master"].resources
    assert (resources.gpu, resources.gpu_model, resources.cpu) == (4, ["V100"], 1.5)
    assert resources.memory == 8 * 2**30
    assert (spec.queue, spec.node_labels) == ("vision", {"rack": "7", "sku": "ND24"})
    assert (spec.host_network, spec.privileged) == (True, True)
    assert spec_of(jobPriority=5000).priority == 900


@pytest.mark.parametrize("given", [DISTRIBUTED, {"jobtrainingtype": "MPIDistJob", "nummpiworker": 3}])
def test_only_workers_have_gpus_and_only_ps_runs_the_command(given):
    spec = spec_of(**given, resourcegpu="2")
    ps, worker = spec.roles.values()
    assert (ps.command, ps.replicas, ps.resources.gpu, ps.helper) == ("python train.py", 1, 0, False)
    assert (worker.replicas, worker.resources.gpu, worker.helper, spec.ssh) == (3, 2, True, True)
    assert "train.py" not in worker.command


def test_apulis_names_kinds_of_device_and_runs_the_command_on_npu_workers():
    spec = spec_of(resourcegpu=1, gpuType="nvidia_gpu_amd64")
    assert (spec.roles["master"].resources.gpu_model, spec.node_labels) == (
        [],
        {"kubernetes.io/arch": "amd64"},
    )
    spec = spec_of(**DISTRIBUTED, resourcegpu=8, gpuType="huawei_npu_arm64")
    ps, worker = spec.roles.values()
    assert (worker.resources.devices, worker.resources.gpu) == ({"npu.huawei.com/NPU": 8}, 0)
    assert (worker.command, ps.helper, spec.env["DLWS_IS_NPU_JOB"]) == ("python train.py", True, "true")


@pytest.mark.parametrize("ports", ["22, 8888", "22;8888;", "[22, 8888]", [22, "8888", 22]])
def test_ports(ports):
    assert [port.port for port in spec_of(interactivePort=ports).roles["master"].ports.values()] == [22, 8888]


def test_an_inference_job_has_a_replica_for_each_gpu():
    spec = spec_of(
        jobtrainingtype="InferenceJob", jobName="My model!", resourcegpu=3, interactivePort="22,80"
    )
    (role,) = spec.roles.values()
    assert (spec.name, role.replicas, role.resources.gpu) == ("My-model", 3, 1)
    assert role.ports[spec.service.port].port == 80


def test_folders_are_asked_for_only_where_the_job_uses_them():
    assert volumes_of(cmd="ls ./data /workshop ~/job $HOME/data https://x.example/work") == []
    assert volumes_of(cmd="train --in=/data/a >/job/log") == [
        {"name": "data", "mount": "/data"},
        {"name": "job", "mount": "/job"},
    ]
    assert volumes_of(dataPath="sets", enabledatapath=False) == []
    exported = {"userName": "ann@example.org", "workPath": "ann", "jobPath": "ann/jobs/190627/" + "0a" * 16}
    assert volumes_of(**exported) == []


def test_folders_and_mount_points_reach_the_pod():
    points = [
        {"hostPath": "/scratch/a", "containerPath": "fast", "enabled": "True", "$$hashKey": "object:7"},
        {"hostPath": "/scratch/b", "containerPath": "/off", "enabled": False},
    ]
    paths = {"workPath": "$$username$$/code", "dataPath": "sets\\digits", "jobPath": "runs/1"}
    job = translated(JOB | paths | {"mountpoints": points})[0].document.value | {"command": None}
    volumes = {
        "work": {"host_path": "/work/{user}", "mount": "/work", "sub_paths": True},
        "data": {"claim": "sets", "mount": "/data"},
    }
    (pod,) = plan_of(job, volumes=volumes, allow={"host_paths": ["/scratch"]})["pods"]
    assert {
        each["mountPath"]: each["subPath"] for each in task_of(pod)["volumeMounts"] if "subPath" in each
    } == {
        "/work": "code",
        "/data": "sets/digits",
        "/job": "runs/1",
        "/fast": "a",
    }
    assert "allow.host_paths" in errors_of(job, volumes=volumes)


def test_each_blob_keeps_its_own_key():
    blobs = [BLOB, BLOB | {"accountKey": "second-k3y", "mountPath": "/mnt/more"}]
    reading, loaded = translated(JOB | {"plugins": {"blobfuse": blobs}})
    keys = [reading.secrets[each.csi.secret["azurestorageaccountkey"]] for each in loaded.spec.volumes]
    assert keys == ["blob-k3y", "second-k3y"]


def test_credentials_leave_the_job():
    other = {"registry": "other.example.org", "username": "ci", "password": "other-pa55"}
    plugins = {"blobfuse": [BLOB | {"mountOptions": "-o x"}], "imagePull": [other, LOGIN]}
    reading, loaded = translated(JOB | {"image": "hub.example.org/train:1", "plugins": plugins})
    (volume,) = loaded.spec.volumes
    assert (volume.mount, volume.csi.attributes) == ("/mnt/sets", {"containerName": "sets"})
    assert reading.secrets[volume.csi.secret["azurestorageaccountkey"]] == "blob-k3y"
    assert reading.secrets[loaded.spec.registry.secret] == "pull-pa55"
    assert [each.split(": ")[1] for each in reading.warnings] == [
        "plugins.blobfuse[0].mountOptions",
        "plugins.imagePull[0]",
    ]
    with pytest.raises(InvalidInput, match="plugins") as refusal:
        spec_of(plugins=json.dumps(plugins)[:-1])
    shown = f"{reading.source} {reading.warnings} {refusal.value}"
    assert "k3y" not in shown
    assert "pa55" not in shown


def test_saved_templates():
    dashboard = {"type": "PSDistJob", "workers": 2, "gpus": 1, "command": "go", "enableWorkPath": True}
    saved = [
        {"Name": "First", "Username": "", "Database": "Master", "Json": json.dumps(JOB) + "\r\n"},
        {"name": "Second", "scope": "user", "json": json.dumps(dashboard)},
        {"Name": "Third", "Json": '{"gpus": "many"}'},
    ]
    reading, loaded = translated(saved)
    assert loaded.spec == spec_of() == translated(saved[0])[1].spec
    assert "--param template=NAME chooses another: 'Second', 'Third'" in reading.warnings[0]
    reading, loaded = translated(saved, param_texts={"template": "Second"})
    assert (loaded.spec.name, loaded.spec.roles["worker"].replicas, reading.warnings) == ("Second", 2, [])
    assert translated(saved[1:2])[1].spec == loaded.spec
    with pytest.raises(InvalidInput, match="template 'Third': gpus: expected a whole number"):
        translated(saved, params={"template": "Third"})
    with pytest.raises(InvalidInput, match="did you mean 'Second'"):
        translated(saved, params={"template": "secnd"})


def test_what_is_not_honoured_is_named():
    given = {"userName": "root", "userId": 0, "containerUserId": 0, "runningasroot": True, "jobId": "a"}
    given |= {"hostIPC": True, "dnsPolicy": "Default", "ipython": True, "tensorboard": True, "isParent": 0}
    given |= {"cpulimit": 2, "memoryrequest": "1G", "gpuType": "P40", "jobPriority": 0, "novel": 1}
    assert warned(**given) == given.keys()
    assert warned(**DISTRIBUTED, **SWEEP, cmd="mpirun x") == {"hyperparametername", "cmd"}


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"jobtrainingtype": "RegulrJob"}, "jobtrainingtype: .*did you mean 'RegularJob'"),
        ({"jobtrainingtype": None, "cmd": ""}, "nothing to run"),
        ({"jobtrainingtype": "InferenceJob", "cmd": ""}, "cmd: is empty"),
        ({"JOBNAME": "other"}, "JOBNAME: is also given as jobName"),
        (DISTRIBUTED | {"numpsworker": "0"}, "numpsworker: "),
        (DISTRIBUTED | {"numpsworker": 1024}, "numpsworker: 1,025 tasks"),
        ({"resourcegpu": "-1"}, "resourcegpu: "),
        ({"vcName": "my team"}, "vcName: "),
        ({"workPath": "a/../../b"}, "workPath: "),
        ({"dataPath": "\\sets"}, "dataPath: "),
        ({"interactivePort": "80, web"}, r"interactivePort\[1\]: "),
        ({"mountpoints": [{"containerPath": "/a"}]}, r"mountpoints\[0\]: needs"),
        ({"envs": [{"name": "A B", "value": "1"}]}, r"envs\[0\]: "),
        ({"env": [{"name": "A", "value": "$$uid$$"}]}, r"env\[0\]: \$\$uid"),
        (SWEEP | {"hyperparameterstep": "0"}, "hyperparameterstep: "),
        (SWEEP | {"hyperparameterstep": "-1"}, "hyperparameterstep: "),
        (SWEEP | {"hyperparameterendvalue": ""}, "needs all of"),
    ],
)
def test_an_error_names_the_field(given, words):
    with pytest.raises(InvalidInput, match=words):
        spec_of(**given)


@pytest.mark.parametrize(
    "odd", [True, -1, 1e300, "x\0", "${{ a", "[" * 5000, [[]], [{"name": []}], {"a": {}}], ids=type
)
def test_a_wrong_value_anywhere_is_taken_or_refused(odd):
    jobs = [JOB | SWEEP | {name: odd} for name in fields.Params.model_fields]
    jobs += [JOB | {"mountpoints": [{name: odd}]} for name in fields.MountPoint.model_fields]
    jobs += [JOB | {"plugins": {"blobfuse": [BLOB | {name: odd}]}} for name in BLOB]
    jobs += [JOB | {"plugins": {"imagePull": [LOGIN | {name: odd}]}} for name in LOGIN]
    jobs += [[{"Json": odd}], [{"Json": JOB, "Name": odd}, odd], [JOB, odd]]
    loaded = []
    for job in jobs:
        with suppress(InvalidInput):
            loaded.append(load_job(read_text(json.dumps(job), "job.json", Given()).document))
    assert len(loaded) < len(jobs)


def test_a_job_whose_only_command_would_not_run_is_refused():
    with pytest.raises(InvalidInput, match="workerCmd: is not run, and there is no `cmd`"):
        spec_of(**DISTRIBUTED, cmd="", workerCmd="python train.py")
    assert "workerCmd" in warned(**DISTRIBUTED, workerCmd="python train.py")
