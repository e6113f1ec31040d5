"""Renders an attempt as local processes, and makes each run's launch request from that rendering."""

import os
import shutil
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from rota.backends import python_startup
from rota.backends.commands import Command, TaskFolders, command_of, input_trees, uses_folders
from rota.backends.hostfile import hostfile
from rota.backends.local import own_gpus
from rota.backends.local.accounts import describe_account
from rota.backends.local.confinement.confiner import Confiner
from rota.backends.local.environment import base_environment, umask_of
from rota.backends.local.files import INPUT_FOLDERS, plan_of
from rota.backends.local.launch_request import RUN_MARKER, LaunchRequest
from rota.backends.local.mpi import LocalRanks, rank_variables
from rota.backends.local.redirecting import redirected
from rota.backends.local.runs import Run, marker_of
from rota.backends.ports import PortPool
from rota.backends.protocol import Launch, Rendering
from rota.backends.task_env import Endpoint, Peers
from rota.backends.working_folder import input_links, is_first_task, placed_trees
from rota.host import boot_id
from rota.lifecycle.model import Job, Task
from rota.lifecycle.run_time import spent
from rota.store.files.layout import Layout, job_key, log_key, task_key, times_key

HOST = "127.0.0.1"
_NO_FOLDERS = TaskFolders("", "", "", "")
"""With empty folders, the tasks of a role share one rendering of their command."""
_SHELL = shutil.which("bash") or "/bin/sh"
_LOOPBACK_INTERFACE = "lo" if sys.platform == "linux" else "lo0"


def render(job: Job, layout: Layout, ports: PortPool, devices: Sequence[str]) -> Rendering:
    """Plans the attempt, and picks its ports. `layout` gives the paths as its tasks see them."""
    roles = job.spec.roles
    fixed = [port for role in roles.values() for port in role.ports.values()]
    ports.hold(job.id, (port.port + step for port in fixed if port.port for step in range(port.count)))
    endpoints = []
    for task in job.tasks:
        declared = roles[task.role].ports
        named = {name: port.port or ports.pick(job.id, port.count) for name, port in declared.items()}
        endpoints.append(Endpoint(HOST, named, ports.pick(job.id)))
    peers = Peers(job, endpoints, master_port=ports.pick(job.id))
    keeps_startup = bool(devices) or len(job.tasks) > 1
    commands: dict[tuple[str, TaskFolders], Command] = {}
    checkpoints = f"{layout.root}/{job_key(job.id)}/checkpoints"
    names_folders = len(job.tasks) == 1 or uses_folders(job)
    ranks, tasks = LocalRanks(job, devices), []
    for task in job.tasks:
        folder = f"{layout.root}/{task_key(job.id, task.attempt, task.name)}"
        outputs = f"{folder}/outputs"
        folders = TaskFolders(f"{folder}/inputs", f"{folder}/given", outputs, checkpoints)
        if (key := (task.role, folders if names_folders else _NO_FOLDERS)) not in commands:
            command = (own_gpus.confined_command if devices else command_of)(job, *key)
            commands[key] = python_startup.keeping_command(command) if keeps_startup else command
        script, arguments, env = commands[key]
        variables = {
            **(defaults := peers.defaults(task)),
            **ranks.layout.defaults(f"{folder}/hostfile"),
            # Gloo would otherwise listen wherever the host name resolves, or fail where it does not.
            "GLOO_SOCKET_IFNAME": _LOOPBACK_INTERFACE,
            "CUDA_DEVICE_ORDER": "PCI_BUS_ID",
            **env,
            **peers.identity(task),
            **own_gpus.variables([devices[gpu] for gpu in task.gpus], devices),
            "ROTA_OUTPUT_DIR": outputs,
            "ROTA_CHECKPOINT_DIR": checkpoints,
            "ROTA_HOSTFILE": f"{folder}/hostfile",
            "ROTA_TASKS": f"{folder}/tasks",
        }
        argv = [_SHELL, "-c", script, "rota", *arguments] if script else arguments
        workdir = job.workdir or str(layout.working(job.id, task.name))
        tasks.append({"name": task.name, "argv": argv, "workdir": workdir, "env": variables})
        tasks[-1] |= ranks.plan(task, defaults, folders)
    listings = {"ROTA_HOSTFILE": hostfile(job, [HOST] * len(job.tasks)), "ROTA_TASKS": peers.table()}
    plan: Rendering = {"tasks": tasks, "listings": listings, "ports": ports.held_by(job.id)}
    plan["boot"] = boot_id()
    plan |= {"keeps_startup": True} if keeps_startup else {}
    return plan | peers.named_ports() | ({"user": describe_account(job.unix_user)} if job.unix_user else {})


def request_for(
    job: Job, task: Task, run: Run, launch: Launch, layout: Layout, doorbell: str, confiner: Confiner
) -> LaunchRequest:
    plan = launch.rendering["tasks"][task.position]
    user = launch.rendering.get("user")
    theirs = Layout(Path(plan["env"]["ROTA_CHECKPOINT_DIR"]).parents[3]) if user else layout
    folder, folders = os.path.dirname(plan["env"]["ROTA_OUTPUT_DIR"]), plan_of(job, theirs)
    workdir = job.workdir or str(theirs.working(job.id, task.name))
    own = {"PWD": workdir, RUN_MARKER: marker_of(run.key)}
    inputs = {f"{folder}/inputs/{name}": tree for name, tree in input_trees(job).items()}
    inputs |= {f"{folder}/given/{name}": tree for name, tree in placed_trees(job).items()}
    earlier = [theirs.task(job.id, task.attempt - 1, task.name)] if inputs and task.attempt > 1 else []
    secrets = {name: launch.secrets[name] for name in job.secret_variables}
    base = base_environment(launch.inherited, user)
    if confinement := confiner.plan(job, task, base):
        base.pop("TMPDIR", None)
    env = base | rank_variables(plan) | secrets | plan["env"] | own
    if launch.inherited:
        env = redirected(env, _copies_of_the_code(job, task, workdir), job.parent or job.id)
    listings = {plan["env"][name]: text for name, text in launch.rendering["listings"].items()}
    startup = python_startup.FOLDER
    if user:
        # Another Unix user may not be able to read Rota's own files.
        startup = folder
        listings |= {f"{folder}/{name}": python_startup.source_of(name) for name in python_startup.FOR_GROUPS}
    env["PYTHONPATH"] = python_startup.first_on(env.get("PYTHONPATH"), startup)
    if launch.rendering.get("keeps_startup"):
        env |= python_startup.keeping_variables(env, startup)
    log = f"{layout.root}/{log_key(job.id, task.attempt, task.name)}"
    return LaunchRequest(
        journal=run.journal,
        doorbell=doorbell,
        log=log,
        times=times_key(log) if len(launch.rendering["tasks"]) > 1 else None,
        argv=plan["argv"],
        env=env,
        workdir=workdir,
        task=task.name,
        attempt=task.attempt,
        restart=task.restarts,
        is_first=is_first_task(job, task.role, task.replica),
        storage=str(layout.root),
        folders=folders and tuple(folders),
        inputs=inputs,
        links=input_links(job, f"{folder}/given"),
        leftovers=[str(each / name) for each in earlier for name in INPUT_FOLDERS],
        outputs=plan["env"]["ROTA_OUTPUT_DIR"],
        checkpoints=plan["env"]["ROTA_CHECKPOINT_DIR"],
        listings=listings,
        umask=umask_of(launch.inherited or {}),
        grace=job.spec.grace,
        memory=plan.get("memory", job.spec.roles[task.role].resources.memory),
        secrets=[launch.secrets[name] for name in launch.secrets.keys() - job.unmasked_variables],
        user=user and (user["uid"], user["gid"], user["groups"]),
        hold=job.spec.debug.hold or 0,
        confinement=confinement,
        timeout=job.timeout,
        spent=spent(job, time.time()),
        may_stall=bool(job.spec.stall_timeout),
    )


def _copies_of_the_code(job: Job, task: Task, workdir: str) -> dict[str, str]:
    """Maps each of the submitter's code folders to its copy in this task's working folder."""
    origins, spec = job.inputs.get("code_origins", {}), job.spec
    copies = {path: f"{workdir}/{role}" for role, path in spec.role_code.items()} or {str(spec.code): workdir}
    if task.role in spec.role_code:
        copies[spec.role_code[task.role]] = f"{workdir}/{task.role}"
    return {origins[path]: copy for path, copy in copies.items() if path in origins}
