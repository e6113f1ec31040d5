"""An attempt as local processes: the stored plan, and the order for each run made from it."""

import shutil
import sys
from collections.abc import Sequence
from functools import cache, partial

from rota.backends.commands import command_of, input_trees
from rota.backends.local.accounts import describe_account
from rota.backends.local.environment import base_environment, umask_of
from rota.backends.local.machine import boot_id
from rota.backends.local.order import RUN_MARKER, Order
from rota.backends.local.runs import Run, marker_of
from rota.backends.peers import Endpoint, Peers
from rota.backends.ports import PortPool
from rota.backends.protocol import Launch, Rendering
from rota.lifecycle.model import Job, Task
from rota.store.layout import Layout

HOST = "127.0.0.1"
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
    command_for = cache(partial(command_of, job))
    checkpoints = str(layout.checkpoints(job.id))
    tasks = []
    for task in job.tasks:
        folder = layout.task(job.id, task.attempt, task.name)
        script, arguments, env = command_for(task.role, f"{folder}/inputs" if input_trees(job) else "")
        variables = {
            **peers.defaults(task),
            # Gloo would otherwise listen wherever the host name resolves, or fail where it does not.
            "GLOO_SOCKET_IFNAME": _LOOPBACK_INTERFACE,
            "CUDA_DEVICE_ORDER": "PCI_BUS_ID",
            **env,
            **peers.identity(task),
            "CUDA_VISIBLE_DEVICES": ",".join(devices[gpu] for gpu in task.gpus),
            "ROTA_OUTPUT_DIR": str(layout.outputs(job.id, task.attempt, task.name)),
            "ROTA_CHECKPOINT_DIR": checkpoints,
            "ROTA_HOSTFILE": f"{folder}/hostfile",
            "ROTA_TASKS": f"{folder}/tasks",
        }
        argv = [_SHELL, "-c", script, "rota", *arguments] if script else arguments
        workdir = job.workdir or str(folder / "work")
        tasks.append({"name": task.name, "argv": argv, "workdir": workdir, "env": variables})
    listings = {"ROTA_HOSTFILE": peers.hostfile(), "ROTA_TASKS": peers.table()}
    plan = {"tasks": tasks, "listings": listings, "ports": ports.held_by(job.id), "boot": boot_id()}
    return plan | peers.named_ports() | ({"user": describe_account(job.unix_user)} if job.unix_user else {})


def order_for(job: Job, task: Task, run: Run, launch: Launch, layout: Layout, doorbell: str) -> Order:
    plan = launch.rendering["tasks"][task.position]
    user = launch.rendering.get("user")
    own = {"PWD": plan["workdir"], RUN_MARKER: marker_of(run.key)}
    return Order(
        journal=run.journal,
        doorbell=doorbell,
        log=str(layout.log(job.id, task.attempt, task.name)),
        argv=plan["argv"],
        env=base_environment(launch.inherited, user)
        | {name: launch.secrets[name] for name in job.spec.secret_variables}
        | plan["env"]
        | own,
        workdir=plan["workdir"],
        owns_workdir=job.workdir is None,
        blobs=str(layout.blobs),
        code=job.code,
        inputs={f"{plan['env']['ROTA_INPUT_DIR']}/{name}": tree for name, tree in input_trees(job).items()},
        outputs=plan["env"]["ROTA_OUTPUT_DIR"],
        checkpoints=plan["env"]["ROTA_CHECKPOINT_DIR"],
        listings={plan["env"][name]: text for name, text in launch.rendering["listings"].items()},
        umask=umask_of(launch.inherited or {}),
        grace=job.spec.grace,
        memory=job.spec.roles[task.role].resources.memory,
        secrets=list(launch.secrets.values()),
        user=user and (user["uid"], user["gid"], user["groups"]),
        hold=job.spec.debug.hold or 0,
    )
