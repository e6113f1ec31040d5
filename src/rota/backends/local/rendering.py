"""An attempt as local processes: the stored plan, and the order for each run made from it."""

import os
import shutil
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from rota.backends import python_startup
from rota.backends.commands import Command, TaskFolders, command_of, input_trees, uses_folders
from rota.backends.hostfile import hostfile
from rota.backends.local import own_gpus
from rota.backends.local.accounts import describe_account
from rota.backends.local.confinement.confiner import Confiner
from rota.backends.local.environment import base_environment, umask_of
from rota.backends.local.files import INPUT_FOLDERS, plan_of
from rota.backends.local.mpi import LocalRanks, rank_variables
from rota.backends.local.order import RUN_MARKER, Order
from rota.backends.local.redirecting import redirected
from rota.backends.local.runs import Run, marker_of
from rota.backends.peers import Endpoint, Peers
from rota.backends.ports import PortPool
from rota.backends.protocol import Launch, Rendering
from rota.backends.working import given_trees, input_links, is_first_task
from rota.host import boot_id
from rota.lifecycle.model import Job, Task
from rota.store.layout import Layout

HOST = "127.0.0.1"
_NO_FOLDERS = TaskFolders("", "", "", "")
"""With these, the tasks of a role share one rendering of their command."""
_SHELL = shutil.which("bash") or "/bin/sh"
_LOOPBACK_INTERFACE = "lo" if sys.platform == "linux" else "lo0"


def render(job: Job, layout: Layout, ports: PortPool, devices: Sequence[str]) -> Rendering:
    """`layout` is of the files that its tasks see."""
    roles = job.spec.roles
    fixed = [port for role in roles.values() for port in role.ports.values()]
    ports.hold(job.id, (port.port + step for port in fixed if port.port for step in range(port.count)))
    endpoints = [
        Endpoint(
            HOST,
            {
                name: port.port or ports.pick(job.id, port.count)
                for name, port in roles[task.role].ports.items()
            },
            ports.pick(job.id),
        )
        for task in job.tasks
    ]
    peers = Peers(job, endpoints, master_port=ports.pick(job.id))
    keeps_startup = bool(devices) or len(job.tasks) > 1

    @cache
    def command_for(role: str, folders: TaskFolders) -> Command:
        command = (own_gpus.confined_command if devices else command_of)(job, role, folders)
        return python_startup.keeping_command(command) if keeps_startup else command

    checkpoints = str(layout.checkpoints(job.id))
    names_folders = uses_folders(job)
    ranks, tasks = LocalRanks(job, devices), []
    for task in job.tasks:
        folder = layout.task(job.id, task.attempt, task.name)
        outputs = str(layout.outputs(job.id, task.attempt, task.name))
        folders = TaskFolders(f"{folder}/inputs", f"{folder}/given", outputs, checkpoints)
        script, arguments, env = command_for(task.role, folders if names_folders else _NO_FOLDERS)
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
    plan: Rendering = {
        "tasks": tasks,
        "listings": listings,
        "ports": ports.held_by(job.id),
        "boot": boot_id(),
    }
    plan |= {"keeps_startup": True} if keeps_startup else {}
    return plan | peers.named_ports() | ({"user": describe_account(job.unix_user)} if job.unix_user else {})


def order_for(
    job: Job, task: Task, run: Run, launch: Launch, layout: Layout, doorbell: str, confiner: Confiner
) -> Order:
    plan = launch.rendering["tasks"][task.position]
    user = launch.rendering.get("user")
    theirs = Layout(Path(plan["env"]["ROTA_CHECKPOINT_DIR"]).parents[3]) if user else layout
    folder, folders = os.path.dirname(plan["env"]["ROTA_OUTPUT_DIR"]), plan_of(job, theirs)
    workdir = job.workdir or str(theirs.working(job.id, task.name))
    own = {"PWD": workdir, RUN_MARKER: marker_of(run.key)}
    inputs = {f"{folder}/inputs/{name}": tree for name, tree in input_trees(job).items()}
    inputs |= {f"{folder}/given/{name}": tree for name, tree in given_trees(job).items()}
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
    return Order(
        journal=run.journal,
        doorbell=doorbell,
        log=str(layout.log(job.id, task.attempt, task.name)),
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
    )


def _copies_of_the_code(job: Job, task: Task, workdir: str) -> dict[str, str]:
    """The submitter's folders that the code came from, each with its copy in this task's working folder."""
    origins, spec = job.inputs.get("code_origins", {}), job.spec
    copies = {path: f"{workdir}/{role}" for role, path in spec.role_code.items()} or {str(spec.code): workdir}
    if task.role in spec.role_code:
        copies[spec.role_code[task.role]] = f"{workdir}/{task.role}"
    return {origins[path]: copy for path, copy in copies.items() if path in origins}
