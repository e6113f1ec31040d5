"""What OpenPAI's files become."""

import copy
import json

import pytest

from rota.errors import InvalidInput
from rota.scheduler.constraints import is_model
from tests.support.foreign import real_files, real_text, translated
from tests.support.openpai import PLUGINS, v1, v1_role, v2, v2_role


def refusal(job, **given):
    with pytest.raises(InvalidInput) as raised:
        translated(job, **given)
    return str(raised.value)


@pytest.mark.parametrize(
    "path", real_files("openpai-v1") + real_files("openpai-v2"), ids=lambda path: path.name
)
def test_a_real_file_is_valid_and_converts(path):
    reading, loaded = translated(real_text(path), path.name)
    assert reading.system == path.parent.name.replace("openpai-", "OpenPAI ")
    assert all(role.image or loaded.spec.image for role in loaded.spec.roles.values())


def test_v1_roles_keep_their_sizes_ports_and_counts():
    ports = [{"label": "rpc", "beginAt": 2222, "portNumber": 2}, {"label": "http"}]
    worker = v1_role("worker", taskNumber=3, gpuNumber=2, shmMB=128, minFailedTaskCount=None, portList=ports)
    job = v1(v1_role("ps", minSucceededTaskCount=1), worker, virtualCluster="vision", gpuType="K80")
    spec = translated(job)[1].spec
    ps, worker = spec.roles.values()
    assert (spec.queue, spec.ssh) == ("vision", True)
    assert (ps.fail_after, ps.succeed_after, worker.fail_after, worker.succeed_after) == (
        1,
        1,
        "unlimited",
        None,
    )
    assert (worker.replicas, worker.resources.gpu, worker.resources.shm) == (3, 2, 128 << 20)
    assert (ps.resources.gpu_model, worker.resources.gpu_model) == ([], ["K80"])
    assert {name: (port.port, port.count) for name, port in worker.ports.items()} == {
        "rpc": (2222, 2),
        "http": (None, 1),
        "ssh": (None, 1),
    }


@pytest.mark.parametrize(
    ("count", "native"),
    [(0, (0, False)), (3, (3, False)), (-1, ("unlimited", False)), (-2, ("unlimited", True))],
)
def test_retry_counts(count, native):
    for job in (v1(retryCount=count), v2(jobRetryCount=count)):
        spec = translated(job)[1].spec
        assert (spec.retries, spec.repeat) == native


@pytest.mark.parametrize("kind", ["debug", "DEBUG_CPU"])
def test_octopus_debug_types_choose_nodes_and_no_model(kind):
    spec = translated(v1(v1_role(gpuNumber=1), gpuType=kind, jobEnvs={"isDebug": True}))[1].spec
    assert (spec.node_labels, spec.roles["main"].resources.gpu_model) == ({"resourceType": "debug"}, [])
    assert spec.debug.hold == 7 * 86400


def test_comments_tabs_and_last_commas_leave_urls_alone():
    text = json.dumps(v1(v1_role(command="wget http://x/y /* z */ 'a,]'")), indent="\t")
    messy = "\ufeff// first\n" + text.replace('"image"', '/* a "quote */ // more\n"image"')[:-2] + ",\n}"
    assert translated(messy.replace("\n", "\r\n"))[1].native_form() == translated(text)[1].native_form()
    assert translated(text)[1].spec.roles["main"].command == "wget http://x/y /* z */ 'a,]'"
    assert "job.json:3: not valid JSON" in refusal(text.replace('",\n', '"\n', 1))


def test_what_is_left_out_is_named():
    job = v1(
        v1_role(storageGB=5, GpuNumber=1), authFile="hdfs://a", killAllOnCompletedTaskNumber=1, gpuType="K80"
    )
    fields = [warning.split(": ")[1] for warning in translated(job | {"extras": {"from": "x"}})[0].warnings]
    assert sorted(fields) == [
        *("authFile", "extras.from", "gpuType", "killAllOnCompletedTaskNumber"),
        *("taskRoles[0].GpuNumber", "taskRoles[0].storageGB"),
    ]


def test_a_plugin_for_a_role_that_is_not_there_is_warned_of():
    plugin = {"plugin": "cmd", "taskroles": ["mian"], "parameters": {"preCommands": ["a"]}}
    (warning,) = translated(v2(extras={PLUGINS: [plugin]}))[0].warnings
    assert "taskroles: 'mian' is not one of the job's task roles" in warning


def test_null_is_an_empty_variable_or_section():
    assert translated(v1(jobEnvs={"A": None}))[1].spec.env["A"] == ""
    assert translated(v2(extras={"hivedScheduler": {"taskRoles": {"main": None}}}))[1].spec.priority == 10
    assert "commands[0]: expected text, not null" in refusal(v2(main=v2_role(None)))


def test_too_many_instances_are_refused_once():
    (line,) = refusal(v2(main=v2_role(instances=2000))).splitlines()
    assert "instances: expected a whole number from 1 to 1,024" in line


def test_v2_ends_with_any_one_role_unless_that_is_turned_off():
    completions = [{}, {"minSucceededInstances": 0}, {"minSucceededInstances": -1, "minFailedInstances": -1}]
    job = v2(**{f"r{n}": v2_role(instances=2, completion=each) for n, each in enumerate(completions)})
    counts = [(role.succeed_after, role.fail_after) for role in translated(job)[1].spec.roles.values()]
    assert counts == [(2, 1), (2, 1), (None, "unlimited")]


def test_a_task_is_retried_alone_only_without_gang_allocation():
    job = v2(main=v2_role(taskRetryCount=2))
    reading, loaded = translated(job)
    assert (loaded.spec.roles["main"].restarts, len(reading.warnings)) == (0, 1)
    assert translated(job | {"extras": {"gangAllocation": False}})[1].spec.roles["main"].restarts == 2


def test_references_are_text_and_only_the_chosen_deployment_applies():
    role = v2_role("run <% $parameters.flags %> <%$data.uri[1]%> <% $parameters.none %> ${{ x }}", data="d")
    deployments = [
        {"name": name, "taskRoles": {"main": {"preCommands": [f"pre-{name}"], "postCommands": ["post"]}}}
        for name in "ab"
    ]
    job = v2(main=role, parameters={"flags": "-a 1"}, deployments=deployments, defaults={"deployment": "b"})
    job["prerequisites"].append({"name": "d", "type": "data", "uri": ["u0", "u1"]})
    reading, loaded = translated(job, param_texts={"flags": "-b; c"})
    assert loaded.spec.roles["main"].command.splitlines()[1:] == [
        "pre-b",
        "run -b; c u1 <% $parameters.none %> ${{ '${{' }} x }}",
        "post",
    ]
    assert ["taskRoles.main.commands[0]" in warning for warning in reading.warnings] == [True]
    assert "did you mean 'flags'?" in refusal(job, param_texts={"flag": "1"})


def test_extras_become_volumes_priority_and_ports():
    plugins = [
        {"plugin": "teamwise_storage", "parameters": {"storageConfigNames": ["nfs"]}},
        {"plugin": "ssh", "parameters": {"jobssh": True}},
        {"plugin": "tensorboard", "parameters": {"logdir": {"path": "/logs"}}},
    ]
    hived = {"jobPriorityClass": "oppo", "taskRoles": {"a": {"skuType": "K80"}}}
    extras = {"storages": [{"name": "blob", "mountPath": "/b"}], "hivedScheduler": hived, PLUGINS: plugins}
    spec = translated(v2(a=v2_role(gpu=1), b=v2_role(), extras=extras))[1].spec
    assert [(volume.name, volume.mount) for volume in spec.volumes] == [("blob", "/b"), ("nfs", "/mnt/nfs")]
    assert (spec.priority, spec.preemptible, spec.ssh) == (-1, True, True)
    assert spec.roles["a"].resources.gpu_model == ["K80"]
    assert ["tensorboard" in role.ports for role in spec.roles.values()] == [True, False]


def test_a_registrys_password_is_a_secret_even_if_it_is_written_out():
    job = v2()
    job["prerequisites"][0]["auth"] = {"username": "ann", "password": "hunter2", "registryuri": "r.example"}
    reading, loaded = translated(job)
    assert reading.secrets == {loaded.spec.registry.secret: "hunter2"}
    assert (loaded.spec.registry.server, loaded.spec.secrets) == ("r.example", [])
    assert "hunter2" not in reading.source
    job["prerequisites"][0]["auth"] = "ann:hunter2"
    assert refusal(job).endswith(
        "auth: expected a mapping of `username`, `password` and `registryuri`, not text"
    )


@pytest.mark.parametrize(
    ("job", "words"),
    [
        (v1(retryCount=-3), "retryCount: expected a whole number from -2"),
        (v1(v1_role(minSucceededTaskCount=2)), "taskRoles[0].minSucceededTaskCount: can never be reached"),
        (v1(v1_role(taskNumber=5000)), "taskRoles[0].taskNumber: expected a whole number from 1 to 1,024"),
        (v1(v1_role("a.b"), v1_role("a_b")), "taskRoles[1]: cannot be told from the role 'a.b'"),
        (v1(jobEnvs={"A B": 1}), "jobEnvs.A B: expected a variable name"),
        (v2(protocolVersion=3), "protocolVersion: expected 2"),
        (v2(jobRetrycount=1), "did you mean 'jobRetryCount'?"),
        (v2(main=v2_role(data="gone")), "taskRoles.main.data: no data is named 'gone'"),
        (v2(main=v2_role() | {"dockerImage": "img"}), "did you mean 'image'?"),
        (v2(defaults={"deployment": "x"}), "defaults.deployment: no deployment is named 'x'"),
        (v2(extras={PLUGINS: [{"plugin": "sh"}]}), "Rota has no plugin 'sh'"),
        (
            v2(main=v2_role("<% $parameters.a %>" * 99), parameters={"a": "x" * 9999}),
            "too long for a process",
        ),
    ],
)
def test_a_refusal_names_the_field(job, words):
    assert words in refusal(job)


def paths_in(value, path=()):
    items = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    return [path] * bool(path) + [each for key, item in items for each in paths_in(item, (*path, key))]


@pytest.mark.parametrize("odd", [None, "", "a\nb ${{", -7, [[]], {"x": {}}])
def test_no_value_in_any_field_is_a_crash(odd):
    plugins = [
        {"plugin": "cmd", "parameters": {"callbacks": [{"event": "taskStarts", "commands": ["a"]}]}},
        {"plugin": "git", "parameters": {"repo_uri": "u", "options": ["--depth 1"]}, "taskroles": ["main"]},
        {"plugin": "tensorboard", "parameters": {"logdir": {"a": "b"}}},
    ]
    second = v2(main=v2_role("<% $secrets.a %>"), secrets={"a": "b"}, extras={PLUGINS: plugins})
    second["prerequisites"][0]["auth"] = {"username": "u", "password": "<% $secrets.a %>"}
    outcomes = set()
    for job in (v1(v1_role(portList=[{"label": "a"}]), codeDir="/a", jobEnvs={"A": 1}), second):
        for *parents, last in paths_in(job):
            section = changed = copy.deepcopy(job)
            for key in parents:
                section = section[key]
            section[last] = odd
            try:
                outcomes.add(bool(translated(changed)))
            except InvalidInput:
                outcomes.add(False)
    assert outcomes == {True, False}


@pytest.mark.parametrize(
    ("label", "product"),
    [
        ("1080ti", "NVIDIA-GeForce-GTX-1080-Ti"),
        ("RTX2080Ti", "NVIDIA GeForce RTX 2080 Ti"),
        ("titanxp", "NVIDIA-TITAN-Xp"),
        ("V100-32GB", "Tesla-V100-SXM2-32GB"),
        ("a10g", "NVIDIA-A10G"),
        ("dgx", None),
        ("gpu-machine", None),
    ],
)
def test_a_gpu_label_matches_its_model_or_is_reported(label, product):
    hived = {"hivedScheduler": {"taskRoles": {"main": {"skuType": label}}}}
    for job in v1(v1_role(gpuNumber=1), gpuType=label), v2(main=v2_role(gpu=1), extras=hived):
        reading, loaded = translated(job)
        (model,) = loaded.spec.roles["main"].resources.gpu_model
        assert any("Type: " in each and label in each for each in reading.warnings) == (product is None)
        assert product is None or is_model(model, product)
        assert not any(is_model(model, other) for other in ("GeForce-GTX-1080", "NVIDIA-A10", "TITAN-X"))
