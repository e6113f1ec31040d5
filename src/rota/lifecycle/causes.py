"""Works out why a task failed, from how it ended and what it printed last."""

import re
import shlex

from rota.lifecycle.denials import denial
from rota.lifecycle.facts import Ended
from rota.lifecycle.last_error import LIGHTNING_GAVE_UP, PEER_LOST, last_error
from rota.lifecycle.model import Job
from rota.lifecycle.mpi_reports import could_not_reach_a_host
from rota.wire import Failure

TAIL_BYTES = 64 * 1024
_LAST_LINES = 20
_MAX_LINE_CHARS = 500
_TERMINAL_CODES = re.compile(r"\x1b\[[0-9;?]{0,40}[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f]")

_NCCL_SHM = re.compile(
    r"while creating shared memory segment|failed to extend /dev/shm/|posix_fallocate failed"
)
_SMALL_SHM = "/dev/shm is too small; raise `resources.shm`, or on a local machine make room there"
_FOREIGN_GPU = re.compile(r"CUDA_VISIBLE_DEVICES picks GPU (\d{1,4}), but the task has only (\d{1,4})")
# Each sign of a cause has a pattern, and a summary that is formatted with the pattern's groups.
_SIGNS = {
    "foreign_gpu": (
        _FOREIGN_GPU.pattern,
        "it picks GPU {} and has only {}; count its own GPUs from 0, or leave CUDA_VISIBLE_DEVICES alone",
    ),
    "shared_memory": (
        r"killed by signal: Bus error|insufficient shared memory \(shm\)|unable to write to file </torch_"
        rf"|</torch_\w{{1,80}}>: No space left|No space left on device: '/dev/shm/|{_NCCL_SHM.pattern}",
        _SMALL_SHM,
    ),
    "cuda_out_of_memory": (
        r"CUDA out of memory|CUDA(?: error: |_ERROR_)(?i:out.of.memory)|OOM when allocating tensor"
        r"|RESOURCE_EXHAUSTED: Out of memory|CUBLAS_STATUS_ALLOC_FAILED|cupy\.\S+OutOfMemoryError",
        "CUDA out of memory; lower the batch size, or ask for more of a GPU",
    ),
    "out_of_memory": (
        r"MemoryError\b|std::bad_alloc|[Cc]an(?:not|'t) allocate memory",
        "out of memory; it could not allocate what it asked for",
    ),
    "missing_module": (
        r"No module named '?([\w.]{1,200})",
        "missing module {}; install it, or add it to `setup`",
    ),
    "no_launcher": (
        r"(?:KeyError: '|environment variable )(LOCAL_RANK|RANK|WORLD_SIZE)(?:'| expected, but not set)",
        "it expects {} from a launcher; start it with `torchrun` in place of `python`",
    ),
    "no_group": (r"rota: the tasks form no group: (.{1,450})", "the tasks form no group: {}"),
    "peer_lost": (PEER_LOST.pattern, "it lost its connection to a peer"),
    "disk_full": (r"No space left on device|Disk quota exceeded", "the disk is full"),
    "port_in_use": (
        r"[Aa]ddress already in use|EADDRINUSE",
        "its port is in use; take one from `ports` or MASTER_PORT",
    ),
}
_FILE_OF_ANOTHER_USER = re.compile(
    r"rota: (/.{1,400}) belongs to uid (\d{1,10}), whose mode (\d{1,4}) keeps the group"
)
"""A pod adds this line to the log of a task that has failed."""
_REFUSED = re.compile(r"Permission denied|readonly database|unable to open database")
_OFTEN_SURVIVED = ("cuda_out_of_memory", "out_of_memory", "missing_module")
_SHELL_LINE_AS_PROGRAM = re.compile(r"rota: [^\s:]+ [^:]*: command not found$")
_ASSIGNMENT_AS_PROGRAM = re.compile(
    r"rota: (?:(?:line )?\d+: )?(?:exec: )?([A-Za-z_]\w{0,100})=\S*: "
    r"(?:command not found|not found|No such file)"
)
_MISSING_COMMAND = re.compile(r": ([^\s:]{1,200}): (?:command not found|not found|No such file or directory)")
_NOT_FOUND = re.compile(
    r"No such file|NotFoundError|not found|does not (?:exist|appear to have)|not a local folder|Repo id must"
    r"|Can't (?:find|load)|no file named"
)
_PATH = re.compile(
    r"""'([^'\n]{1,500})'|"([^"\n]{1,500})"|([^\s'":,()]++)(?=: No such file)|([^\s'":,()]++)"""
)
_MAX_PATHS = 20


def diagnose(ended: Ended, job: Job | None = None) -> Failure:
    lines = _screen_lines(ended.tail)
    cause, explanation = _cause(ended, lines)
    if job and not ended.signal and cause in (None, "missing_command", "missing_module", "peer_lost"):
        cause, explanation = denial(job, ended, cause, lines) or (cause, explanation)
    if ended.lost:
        summary = f"was lost: {ended.lost}"
    elif ended.problem:
        cause, summary = ended.cause, ended.problem
    else:
        summary = f"was killed by {ended.signal}" if ended.signal else f"exited with code {ended.exit_code}"
        summary += f": {explanation}" if explanation else ""
    return Failure(
        task=ended.key.task,
        attempt=ended.key.attempt,
        exit_code=ended.exit_code,
        signal=ended.signal,
        cause=cause,
        summary=f"{ended.key.task} {summary}",
        last_lines=lines[-_LAST_LINES:],
    )


def missing_paths(tail: bytes) -> list[str]:
    """Returns the paths named by the error that ended a task, if it says that something is missing."""
    texts = (each.text for each in last_error(_screen_lines(tail)) if each.is_last)
    # An apostrophe would pass for the start of a quoted path.
    found = (
        match.group(match.lastindex or 0).rstrip(".")
        for text in filter(_NOT_FOUND.search, texts)
        for match in _PATH.finditer(text.replace("n't ", " "))
        if not match[4] or "/" in match[4] or "." in match[4].rstrip(".")
    )
    return list(dict.fromkeys(found))[:_MAX_PATHS]


def explain(job: Job, cause: str, explanation: str) -> None:
    """Names the cause of a job's failure, when that is learnt only after its task's end."""
    if not (vague := job.failure) or vague["cause"]:
        return
    job.failure = vague | {"cause": cause, "summary": f"{vague['summary']}: {explanation}"}
    job.reason = job.reason.replace(vague["summary"], job.failure["summary"], 1)
    for task in (each for each in job.tasks if each.failure == vague):
        task.failure, task.reason = job.failure, f"{task.reason}: {explanation}"


def _cause(ended: Ended, lines: list[str]) -> tuple[str | None, str | None]:
    if ended.lost:
        return "lost", None
    if ended.out_of_memory:
        return "out_of_memory", f"out of memory; {ended.out_of_memory}"
    # A program says why before it aborts. So do Lightning and Rota's check of GPUs before they kill a task.
    has_said_why = any(LIGHTNING_GAVE_UP in line or _FOREIGN_GPU.search(line) for line in lines[-50:])
    if ended.signal not in (None, "SIGABRT") and not has_said_why:
        return None, None
    if lines and (closed := _FILE_OF_ANOTHER_USER.match(lines[-1])):
        path, uid, mode = closed.groups()
        lines = lines[:-1]
        if any(_REFUSED.search(each.text) for each in last_error(lines)):
            return "file_of_another_user", (
                f"{path} belongs to uid {uid}, and its mode {mode} keeps other members from changing it; "
                f"its owner can share it with `chmod -R g+rwX {shlex.quote(path)}`"
            )
    if ended.exit_code == 127:
        if lines and (assigned := _ASSIGNMENT_AS_PROGRAM.match(lines[-1])):
            remedy = "ask for GPUs with `--gpu N`, or " if assigned[1] == "CUDA_VISIBLE_DEVICES" else ""
            return "missing_command", f"{assigned[1]}=… is no command; {remedy}put `env` before it"
        if lines and _SHELL_LINE_AS_PROGRAM.match(lines[-1]):
            return "missing_command", "missing command; to run a line of shell, give `sh -c 'LINE'`"
        missing = next(filter(None, map(_MISSING_COMMAND.search, reversed(lines))), None)
        name = f" {missing[1]}" if missing else ""
        return "missing_command", f"missing command{name}; install it, or fix its path"
    if could_not_reach_a_host(lines):
        return "mpi_unreachable", (
            "mpirun could not start ranks on another host; "
            "the job needs `ssh: true`, and its image OpenSSH and Open MPI"
        )
    for text, ending, _ in last_error(lines):
        for cause, (pattern, summary) in _SIGNS.items():
            if match := re.search(pattern, ending if cause in _OFTEN_SURVIVED else text):
                return cause, summary.format(*match.groups())
        # An older NCCL gives the reason only in a warning before the error.
        if "unhandled system error" in text and any(map(_NCCL_SHM.search, lines)):
            return "shared_memory", _SMALL_SHM
    return None, None


def _screen_lines(tail: bytes) -> list[str]:
    """Returns the lines as a terminal would have left them."""
    redrawn = (line.rstrip("\r").rpartition("\r")[2] for line in tail.decode(errors="replace").split("\n"))
    return [plain for line in redrawn if (plain := _TERMINAL_CODES.sub("", line)[:_MAX_LINE_CHARS].rstrip())]
