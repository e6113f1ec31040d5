"""How what a submitter's process hands down is written into a request's `environment`."""

import os
import resource
import signal
from typing import NamedTuple

BYTES_VARIABLE = "ROTA_BYTES"
"""Holds the variables that are not UTF-8, which JSON cannot carry: each `NAME=VALUE` in hex, with spaces."""
CONDITIONS_VARIABLE = "ROTA_CONDITIONS"
"""Holds `Conditions` as a JSON list."""
START_REQUEST = signal.SIGURG
"""A task sends its supervisor this to have the server started. A process that does not know it ignores it."""

_OF_ONE_TASK = (
    *("RANK", "NODE_RANK", "LOCAL_RANK", "PET_NODE_RANK", "WORLD_SIZE", "TF_CONFIG"),
    *("NNODES", "PL_TRAINER_NUM_NODES", "LT_NUM_NODES", "ACCELERATE_USE_CPU"),
    *("JAX_PROCESS_ID", "JAX_NUM_PROCESSES", "JAX_COORDINATOR_ADDRESS", "JAX_COORDINATOR_PORT"),
    *("ROTA_JOB_ID", "ROTA_ATTEMPT", "ROTA_ROLE", "ROTA_INDEX", "ROTA_RUN", "ROTA_SITE", "ROTA_SITES"),
    *("ROTA_SITES_ADDRESS", "ROTA_PEERS", "ROTA_HOSTFILE", "ROTA_TASKS", "ROTA_SSH_PORT", "ROTA_TF_CLUSTER"),
    *("ROTA_OUTPUT_DIR", "ROTA_INPUT_DIR", "ROTA_CHECKPOINT_DIR", "ROTA_METRIC_FILES", "ROTA_PYTHONPATH"),
)
_PREFIXES_OF_ONE_TASK = ("ROTA_PORT_", "ROTA_PEER_", "ROTA_REF_", "ROTA_CODE_", "ROTA_GPUS", "ROTA_GROUP_")
_OF_A_LAUNCHER = (
    *("LOCAL_WORLD_SIZE", "GROUP_RANK", "GROUP_WORLD_SIZE", "ROLE_RANK", "ROLE_WORLD_SIZE"),
    *("LOCAL_SIZE", "CROSS_RANK", "CROSS_SIZE", "LT_CLI_USED"),
    *(
        "SLURM_PROCID",
        "SLURM_LOCALID",
        "SLURM_NODEID",
        "SLURM_NTASKS",
        "SLURM_NPROCS",
        "SLURM_NTASKS_PER_NODE",
    ),
    *("OMPI_UNIVERSE_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS"),
    *("PMIX_RANK", "PMIX_NAMESPACE", "PMIX_ID", "OMPI_MCA_pmix"),
)
_PREFIXES_OF_A_LAUNCHER = (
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
"""What people call each limit. Those that do a job most harm come first."""
UNLIMITED = 2**63 - 1


def belongs_to_one_task(name: str) -> bool:
    """Whether Rota gives each task its own variable of that name, or none."""
    return name in _OF_ONE_TASK or name.startswith(_PREFIXES_OF_ONE_TASK)


def is_of_a_launcher(name: str) -> bool:
    """Whether it gives a process its place under torchrun, Slurm or MPI, where a task has no place."""
    return name in _OF_A_LAUNCHER or name.startswith(_PREFIXES_OF_A_LAUNCHER)


def read_limit(kind: int) -> tuple[int, int]:
    """The soft and the hard limit, as numbers that compare properly."""
    soft, hard = (each if 0 <= each < UNLIMITED else UNLIMITED for each in resource.getrlimit(kind))
    return soft, hard


def set_limit(kind: int, soft: int, hard: int) -> None:
    soft, hard = (resource.RLIM_INFINITY if each == UNLIMITED else each for each in (soft, hard))
    resource.setrlimit(kind, (soft, hard))


class Conditions(NamedTuple):
    """What a process hands down to its children, besides its variables and its umask."""

    niceness: int
    cores: list[int]
    """Empty on a system that has no affinity."""
    limits: list[int]
    """The soft ones, in the order of `LIMITS`."""

    @classmethod
    def of_this_process(cls) -> "Conditions":
        cores = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []
        return cls(os.getpriority(os.PRIO_PROCESS, 0), cores, [read_limit(kind)[0] for kind in LIMITS])


def bounds() -> tuple[int, ...]:
    """What only root can improve for this process: its niceness, negated, and then its hard limits."""
    return -max(os.getpriority(os.PRIO_PROCESS, 0), 0), *(read_limit(kind)[1] for kind in LIMITS)
