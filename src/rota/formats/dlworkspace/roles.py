import re
from typing import Any

from rota.formats.dlworkspace import placement, variables
from rota.formats.dlworkspace.fields import Params
from rota.formats.translation import Translation

_IDLE = "tail -f /dev/null"
_PLAIN_SHELL = re.compile(r"#! ?(/usr)?/bin/(env )?(ba)?sh *$", re.MULTILINE)
_AS_A_PROGRAM = 'file=$(mktemp) && printenv DLWS_LAUNCH_CMD >"$file" && chmod +x "$file" && exec "$file"'
# Only pods have ROTA_SSH_PORT. A worker's sessions get DLTS_SD_SELF_IP once its setup has ended.
_WAIT_FOR_WORKERS = """\
if [ -n "$ROTA_SSH_PORT" ]; then
  for worker in $(seq -f worker-%g 0 $((DLWS_NUM_WORKER - 1))); do
    while ssh "$worker" 'test -z "$DLTS_SD_SELF_IP"'; do sleep 1; done
  done
  if [ -w /job ]; then
    seq -f "worker-%g slots=$DLWS_NUM_GPU_PER_WORKER" 0 $((DLWS_NUM_WORKER - 1)) >/job/hostfile
  fi
fi
"""
_LAUNCHER = re.compile(r"\b(ssh|scp|pdsh|mpirun|mpiexec|horovodrun|deepspeed)\b")
_DISTRIBUTED_DEFAULTS = {"cpu": 0.5}
"""DLWorkspace has the same default request. With it, a small job also fits on a laptop."""
_TENSORBOARD = 'exec tensorboard --logdir "$LOG_DIR" --host 127.0.0.1 --port "$ROTA_PORT_TENSORBOARD"'


def add(work: Translation, params: Params) -> None:
    work.put(("ssh",), params.ssh or params.is_distributed or None, ("ssh",))
    if params.is_distributed:
        _add_ps_and_workers(work, params)
    elif params.is_inference:
        _add_service(work, params)
    else:
        resources = placement.resources_of(work, params, "master")
        _add(work, "master", command=_command(work, params), resources=resources, ports=_ports(params))
    _add_tensorboard(work, params)


def _add(work: Translation, name: str, **keys: Any) -> None:
    role = {key: value for key, value in keys.items() if value and (key, value) != ("replicas", 1)}
    work.put(("roles", name), role, ())
    work.trace(("roles", name, "command"), ("cmd",))
    work.trace(("roles", name, "ports"), ("interactivePort",))


def _command(work: Translation, params: Params) -> str:
    if not params.cmd:
        work.warn(("cmd",), "is empty, so the job ends at once")
        return "true"
    # DLWorkspace runs the command as a file, so its first line may name another interpreter.
    if params.cmd.startswith("#!") and not _PLAIN_SHELL.match(params.cmd.replace("\r", "")):
        return _AS_A_PROGRAM
    return variables.script_of(work, params)


def _ports(params: Params) -> dict[str, Any]:
    numbers = (*params.inference_port, *params.interactivePort, *params.interactivePorts)
    has_ssh = params.ssh or params.is_distributed
    # Rota's own sshd takes the place of the one on 22, which only root could open.
    ports: dict[str, Any] = {f"port-{each}": each for each in numbers if not (has_ssh and each == 22)}
    return ports | ({"ssh": {}} if has_ssh else {})


def _add_ps_and_workers(work: Translation, params: Params) -> None:
    if not params.workers:
        work.refuse(("numpsworker",), f"a {params.jobtrainingtype} needs one worker or more")
    if not params.numps:
        work.refuse(("numps",), "must be 1 or more, since cmd runs on ps")
    if launcher := _LAUNCHER.search(params.cmd):
        work.warn(("cmd",), f"{launcher[0]} reaches worker-N only on Kubernetes")
    runs, idles = {"command": _command(work, params)}, {"command": _IDLE, "helper": True}
    # With NPUs, Apulis runs the command on the workers instead.
    ps, worker = (idles, runs) if params.has_npus else (runs, idles)
    _add(
        work,
        "ps",
        replicas=params.numps,
        **ps,
        succeed_after=int(params.numps > 1 and ps is runs),
        setup=_WAIT_FOR_WORKERS,
        resources=dict(_DISTRIBUTED_DEFAULTS),
        ports=_ports(params),
    )
    resources = _DISTRIBUTED_DEFAULTS | placement.resources_of(work, params, "worker")
    _add(work, "worker", replicas=params.workers, **worker, resources=resources, ports={"ssh": {}})
    work.trace(("roles",), ("numpsworker",))


def _add_service(work: Translation, params: Params) -> None:
    if not params.cmd:
        work.refuse(("cmd",), "is empty, and Rota has no model server of its own; give a command that serves")
    ports = _ports(params)
    service: dict[str, Any] = {"port": next((name for name in ports if name not in ("ssh", "port-22")), None)}
    if not service["port"]:
        # DLWorkspace does not check that the job answers, so it may be one that fetches its own work.
        ports, service = {"http": {}} | ports, {"port": "http", "ready_timeout": "520w"}
        work.warn(("interactivePort",), "names no port, so requests go to the one in $ROTA_PORT_HTTP")
    if not params.resourcegpu:
        work.warn(("resourcegpu",), "is 0, so the service has one replica, with no GPU")
    work.put(("service",), service, ("jobtrainingtype",))
    resources = placement.resources_of(work, params, "worker")
    command = _command(work, params)
    _add(work, "worker", replicas=params.resourcegpu, command=command, resources=resources, ports=ports)
    work.trace(("roles", "worker", "replicas"), ("resourcegpu",))


def _add_tensorboard(work: Translation, params: Params) -> None:
    if not params.logDir:
        if params.tensorboard:
            advice = "give one, or use `rota tensorboard`"
            work.warn(("tensorboard",), f"starts nothing without a logDir; {advice}")
    elif params.is_inference or not params.do_log:
        cause = "a service has one role" if params.do_log else "do_log is false"
        work.warn(("logDir",), f"starts no TensorBoard, since {cause}")
    else:
        _add(
            work,
            "tensorboard",
            command=_TENSORBOARD,
            env={"LOG_DIR": variables.text_of(work, params.logDir, ("logDir",))},
            helper=True,
            fail_after="unlimited",
            resources={"cpu": 0.1},
            ports=["tensorboard"],
        )
