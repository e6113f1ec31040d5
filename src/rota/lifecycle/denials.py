"""Tells when a confined task failed for want of a path or the network, and names the grant that helps."""

import posixpath
import re
import shlex

from rota.lifecycle.federated.model import Reach
from rota.lifecycle.last_error import last_error
from rota.lifecycle.model import Job

_NO_NETWORK = re.compile(
    r"Network is unreachable|ENETUNREACH|Temporary failure in name resolution|Name or service not known"
    r"|[Cc]ould not resolve host|NameResolutionError|dns error|DNS resolution failed|EAI_AGAIN"
    r"|couldn't connect to 'https?://|No matching distribution found"
)
_TIMED_OUT = re.compile(
    r"ConnectTimeout|Connection timed out|urlopen error timed out|Failed to establish a new"
)
"""A cluster drops the packets that a policy forbids, or rejects them."""
_REFUSED_A_PATH = re.compile(
    r"No such file|NotFoundError|not found|does not exist|[Cc]an(?:not|'t) (?:find|open)|[Uu]nable to open"
    r"|Permission denied|Read-only file system"
)
_WRITING = re.compile(r"Read-only file system|[Cc]annot (?:create|touch|remove)")
_PATH = re.compile(r"""['"‘](/[^'"’\n]{1,500})['"’]|(?<![^\s=])(/[^\s'":,()]{1,500})""")  # noqa: RUF001
_BESIDE_ITS_FOLDER = re.compile(
    r"(?:Read-only file system|Permission denied): '\.\./"
    r"| \.\./\S{0,500}: (?:Read-only file system|Permission denied)"
)
_ALWAYS_READ = ("/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc", "/proc", "/sys", "/dev")


def denial(job: Job, role: str, cause: str | None, lines: list[str]) -> tuple[str, str] | None:
    """Returns a cause and its explanation. It never looks at the disk, since a peer may read them."""
    if not (job.pact and (reach := job.reach) and reach.confined_by):
        return None
    edit = f"rota project edit {job.pact.project}"
    texts = [each.text for each in last_error(lines)]
    is_a_pod = reach.confined_by == "pods"
    if not reach.network and any(_NO_NETWORK.search(t) or (is_a_pod and _TIMED_OUT.search(t)) for t in texts):
        return "denied_network", f"it is confined, and has no network; `{edit} --network` grants that"
    said = [line for text in texts for line in text.split("\n") if not is_a_pod]
    for line in filter(_REFUSED_A_PATH.search, said):
        if _BESIDE_ITS_FOLDER.search(line):
            return (
                "denied_path",
                "it is confined, and may not write in `..`; have it write in its own folders",
            )
        for match in reversed(list(_PATH.finditer(line))):
            path = posixpath.normpath(match[1] or match[2].rstrip("."))
            if job.id in path or _is_under(path, reach.write):
                break
            if explanation := _about(path, line, reach, edit):
                return "denied_path", f"it is confined, and {explanation}"
            break
    search_path = (job.spec.env | job.spec.roles[role].env).get("PATH", "") if role in job.spec.roles else ""
    first, seen = search_path.partition(":")[0], (*_ALWAYS_READ, *reach.read, *reach.write)
    if cause in ("missing_module", "missing_command") and first.startswith("/") and not is_a_pod:
        advice = f"if it needs {first} from its own PATH, `{edit} --read {shlex.quote(first)}` grants that"
        return (
            None
            if _is_under(first, seen)
            else (cause, f"{cause.replace('_', ' ')}; it is confined, and {advice}")
        )
    return None


def _about(path: str, line: str, reach: Reach, edit: str) -> str | None:
    # Landlock answers a write as it does a read, and a task may read what the project binds.
    writes = _WRITING.search(line) or ("Permission denied" in line and reach.confined_by == "landlock")
    if (_is_under(path, _ALWAYS_READ) and not path.startswith("/dev/shm/")) or "/site-packages" in path:
        advice = "have it write in its own folders, as `pip install --target` and a new venv do"
        return (
            f"may not change {path}; {advice}"
            if _WRITING.search(line) or (writes and "/site-packages" in path)
            else None
        )
    if _is_under(path, reach.read):
        bound = next(each for each in reach.read if _is_under(path, [each]))
        return (
            f"may only read {bound}; `{edit} --write {shlex.quote(bound)}` lets it write" if writes else None
        )
    if writes and posixpath.dirname(path) in ("/tmp", "/var/tmp"):
        return f"may not use {path}; have it keep temporary files in $TMPDIR"
    if _WRITING.search(line):
        return f"may not write {path}; `{edit} --write {shlex.quote(posixpath.dirname(path))}` grants that"
    return f"sees no {path} of this machine's; `{edit} --read {shlex.quote(path)}` grants that, or `--write`"


def _is_under(path: str, folders: list[str] | tuple[str, ...]) -> bool:
    return any(f"{path}/".startswith(f"{folder.rstrip('/')}/") for folder in folders)
