"""Detects that a confined task failed for want of a path or the network, and names the grant that helps."""

import posixpath
import re
import shlex

from rota.lifecycle.facts import Ended
from rota.lifecycle.federated_model import Reach
from rota.lifecycle.last_error import last_error
from rota.lifecycle.model import Job
from rota.lifecycle.places import REFUSED_A_PATH, PathInfo, last_path_in
from rota.spec.cluster import is_under

_NO_NETWORK = re.compile(
    r"Network is unreachable|ENETUNREACH|Temporary failure in name resolution|Name or service not known"
    r"|[Cc]ould not resolve host|NameResolutionError|dns error|DNS resolution failed|EAI_AGAIN"
    r"|couldn't connect to 'https?://|No matching distribution found"
)
_TIMED_OUT = re.compile(
    r"ConnectTimeout|Connection timed out|urlopen error timed out|Failed to establish a new"
)
"""A cluster drops the packets that a policy forbids, or rejects them."""
_REFUSED_A_CONNECTION = re.compile(
    r"Connection refused|ECONNREFUSED|(?:Couldn't|Could not) connect to server"
)
_SQLITE = re.compile(r"unable to open database file|attempt to write a readonly database")
_SQLITE_ADVICE = (
    "may not write beside a database in the project's folders, as SQLite must even to read one in WAL mode; "
    "open it as `file:PATH?immutable=1`, or have the site run `PRAGMA journal_mode=DELETE` on it"
)
_WRITING = re.compile(r"Read-only file system|[Cc]annot (?:create|touch|remove)")
_BESIDE_ITS_FOLDER = re.compile(
    r"(?:Read-only file system|Permission denied): '\.\./"
    r"| \.\./\S{0,500}: (?:Read-only file system|Permission denied)"
)
_USE_OWN_FOLDERS = "have it write in its own folders"
_TEMPORARY = ("/tmp", "/var/tmp")
_ALWAYS_READ = ("/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc", "/proc", "/sys", "/dev")


def denial(job: Job, ended: Ended, cause: str | None, lines: list[str]) -> tuple[str | None, str] | None:
    """Returns a cause and its explanation, if confinement may be why the task failed."""
    if not (job.federation_spec and (reach := job.reach) and reach.confined_by):
        return None
    edit, role = f"rota project edit {job.federation_spec.project}", ended.key.role
    texts = [each.text for each in last_error(lines)]
    is_a_pod = reach.confined_by == "pods"
    if not reach.network and any(_NO_NETWORK.search(t) or (is_a_pod and _TIMED_OUT.search(t)) for t in texts):
        return "denied_network", f"it is confined, and has no network; `{edit} --network` grants that"
    error_lines = [line for text in texts for line in text.split("\n") if not is_a_pod]
    for line in filter(REFUSED_A_PATH.search, error_lines):
        if _BESIDE_ITS_FOLDER.search(line):
            return "denied_path", f"it is confined, and may not write in `..`; {_USE_OWN_FOLDERS}"
        if not (path := last_path_in(line)) or not (fields := (ended.places or {}).get(path)):
            continue
        if job.id in (info := PathInfo(*fields)).real:
            continue
        if not info.is_permitted:
            return cause, f"the server's Unix user may not reach {info.real}, which no grant changes"
        if (found := _explain(path, info, line, reach, edit)) and (found[0] or not cause):
            return found
    if not cause and reach.read and any(map(_SQLITE.search, error_lines)):
        return "denied_path", f"it is confined, and {_SQLITE_ADVICE}"
    if not (cause or reach.network) and any(map(_REFUSED_A_CONNECTION.search, texts)):
        return "denied_network", (
            "a connection was refused; it is confined, and reaches only its own tasks and the tunnel; "
            f"if it needs another service, even on localhost, `{edit} --network` grants that"
        )
    search_path = (job.spec.env | job.spec.roles[role].env).get("PATH", "") if role in job.spec.roles else ""
    first, seen = search_path.partition(":")[0], (*_ALWAYS_READ, *reach.read, *reach.write)
    is_missing = cause in ("missing_module", "missing_command")
    if cause and is_missing and first.startswith("/") and not is_a_pod and not _is_under(first, seen):
        advice = f"if it needs {first} from its own PATH, `{edit} --read {shlex.quote(first)}` grants that"
        return cause, f"{cause.replace('_', ' ')}; it is confined, and {advice}"
    return None


def _explain(path: str, info: PathInfo, line: str, reach: Reach, edit: str) -> tuple[str | None, str] | None:
    exists, is_denied = info.existing == info.real, "Permission denied" in line
    is_denied &= reach.confined_by == "landlock"
    # Only making a file can be forbidden where there is none.
    if _WRITING.search(line) or (is_denied and (info.was_written or not exists)):
        advice = _advice_for_write(path, info, reach, edit)
        return ("denied_path", f"it is confined, and {advice}") if advice else None
    if not exists:
        missing = f"there is no {path} on this machine"
        above = posixpath.dirname(info.real)
        if info.is_seen or info.existing != above or above in ("/", *_TEMPORARY):
            return None, missing
        return None, f"{missing}; if the task was to make it, it needs a grant to write in {above}"
    if info.is_seen:
        return None
    is_a_link_in_reach = path != info.real and _is_under(path, (*reach.read, *reach.write))
    unseen = info.real if is_a_link_in_reach else path
    what = f"{unseen}, to which {path} leads" if is_a_link_in_reach else f"{path} of this machine's"
    grant = f"`{edit} --read {shlex.quote(unseen)}` grants that"
    return "denied_path", f"it is confined, and sees no {what}; {grant}"


def _advice_for_write(path: str, info: PathInfo, reach: Reach, edit: str) -> str | None:
    if _is_under(info.real, reach.write) or (info.is_seen and _is_under(path, reach.write)):
        return None
    if (_is_under(path, _ALWAYS_READ) and not path.startswith("/dev/shm/")) or "/site-packages" in path:
        return f"may not change {path}; {_USE_OWN_FOLDERS}, as `pip install --target` and a new venv do"
    if info.is_seen and (bound := next((each for each in reach.read if _is_under(path, [each])), None)):
        return f"may only read {bound}; `{edit} --write {shlex.quote(bound)}` lets it write"
    folder = info.existing if info.is_folder else posixpath.dirname(info.existing)
    if folder in _TEMPORARY:
        return f"may not use {path}; have it keep temporary files in $TMPDIR"
    if folder == "/":
        return f"may not make {path}; {_USE_OWN_FOLDERS}"
    # A program that makes a folder and its parents stops at the first that it does not see.
    narrower = ", as does a grant of only the folder in it that the task needs" if folder == info.real else ""
    return f"may not write in {folder}; `{edit} --write {shlex.quote(folder)}` grants that{narrower}"


def _is_under(path: str, folders: list[str] | tuple[str, ...]) -> bool:
    return any(is_under(path, folder.rstrip("/")) for folder in folders)
