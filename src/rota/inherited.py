"""Defines what a task inherits from its submitter's process, and how a request's `environment` carries it."""

import os
import resource
import signal
from typing import NamedTuple

BYTES_VARIABLE = "ROTA_BYTES"
"""JSON cannot carry non-UTF-8 variables, so this one holds each `NAME=VALUE` in hex, between spaces."""
CONDITIONS_VARIABLE = "ROTA_CONDITIONS"
"""The variable holds `Conditions` as a JSON list."""
START_REQUEST = signal.SIGURG
"""A task sends its supervisor this signal to have the server started. By default it is ignored."""

_TASK_VARIABLES = (
    *("RANK", "NODE_RANK", "LOCAL_RANK", "PET_NODE_RANK", "WORLD_SIZE", "TF_CONFIG"),
    *("NNODES", "PL_TRAINER_NUM_NODES", "LT_NUM_NODES", "ACCELERATE_USE_CPU"),
    *("JAX_PROCESS_ID", "JAX_NUM_PROCESSES", "JAX_COORDINATOR_ADDRESS", "JAX_COORDINATOR_PORT"),
    *("ROTA_JOB_ID", "ROTA_ATTEMPT", "ROTA_ROLE", "ROTA_INDEX", "ROTA_RUN", "ROTA_SITE", "ROTA_SITES"),
    *("ROTA_SITES_ADDRESS", "ROTA_PEERS", "ROTA_HOSTFILE", "ROTA_TASKS", "ROTA_SSH_PORT", "ROTA_TF_CLUSTER"),
    *("ROTA_OUTPUT_DIR", "ROTA_INPUT_DIR", "ROTA_CHECKPOINT_DIR", "ROTA_METRIC_FILES", "ROTA_PYTHONPATH"),
)
_TASK_PREFIXES = ("ROTA_PORT_", "ROTA_PEER_", "ROTA_REF_", "ROTA_CODE_", "ROTA_GPUS", "ROTA_GROUP_")
_LAUNCHER_VARIABLES = (
    *("LOCAL_WORLD_SIZE", "GROUP_RANK", "GROUP_WORLD_SIZE", "ROLE_RANK", "ROLE_WORLD_SIZE"),
    *("LOCAL_SIZE", "CROSS_RANK", "CROSS_SIZE", "LT_CLI_USED"),
    *("SLURM_PROCID", "SLURM_LOCALID", "SLURM_NODEID"),
    *("SLURM_NTASKS", "SLURM_NPROCS", "SLURM_NTASKS_PER_NODE"),
    *("OMPI_UNIVERSE_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS"),
    *("PMIX_RANK", "PMIX_NAMESPACE", "PMIX_ID", "OMPI_MCA_pmix"),
)
_LAUNCHER_PREFIXES = (
    *("TORCHELASTIC_", "SLURM_STEP_", "JSM_NAMESPACE_", "MV2_COMM_WORLD_", "PMI_", "PMIX_SERVER_"),
    *("OMPI_COMM_WORLD_", "OMPI_MCA_ess", "OMPI_MCA_orte_hnp_", "OMPI_MCA_orte_local_daemon_"),
)

_LIMITS = {
    "FSIZE": "file size (ulimit -f)",
    "CPU": "CPU time (ulimit -t)",
    "AS": "virtual memory (ulimit -v)",
    "DATA": "data size (ulimit -d)",
    "NOFILE": "open files (ulimit -n)",
    "NPROC": "processes (ulimit -u)",
    "STACK": "stack size (ulimit -s)",
    "MEMLOCK": "locked memory (ulimit -l)",
    "CORE": "core files (ulimit -c)",
}
LIMITS: dict[int, str] = {getattr(resource, f"RLIMIT_{name}"): words for name, words in _LIMITS.items()}
"""Maps each limit to its name in messages. The most harmful limits come first."""
UNLIMITED = 2**63 - 1


def is_task_variable(name: str) -> bool:
    """Says whether Rota sets this variable for each task, so that a task must not inherit it."""
    return name in _TASK_VARIABLES or name.startswith(_TASK_PREFIXES)


def is_launcher_variable(name: str) -> bool:
    """Says whether torchrun, Slurm or MPI sets this variable to give a process its rank."""
    return name in _LAUNCHER_VARIABLES or name.startswith(_LAUNCHER_PREFIXES)


def read_limit(kind: int) -> tuple[int, int]:
    """Returns the soft and hard limit, with `UNLIMITED` for infinity so that they compare properly."""
    soft, hard = (each if 0 <= each < UNLIMITED else UNLIMITED for each in resource.getrlimit(kind))
    return soft, hard


def set_limit(kind: int, soft: int, hard: int) -> None:
    soft, hard = (resource.RLIM_INFINITY if each == UNLIMITED else each for each in (soft, hard))
    resource.setrlimit(kind, (soft, hard))


class Conditions(NamedTuple):
    """A process passes these settings to its children, besides its variables and its umask."""

    niceness: int
    cores: list[int]
    """The CPU affinity is empty on a system that has none."""
    limits: list[int]
    """The soft limits are in the order of `LIMITS`."""

    @classmethod
    def of_this_process(cls) -> "Conditions":
        cores = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []
        return cls(os.getpriority(os.PRIO_PROCESS, 0), cores, [read_limit(kind)[0] for kind in LIMITS])


def bounds() -> tuple[int, ...]:
    """Returns what only root can improve for this process: its negated niceness, then its hard limits."""
    return -max(os.getpriority(os.PRIO_PROCESS, 0), 0), *(read_limit(kind)[1] for kind in LIMITS)
