import subprocess
from pathlib import Path

from rota.snapshot.repository import git_environment
from rota.wire import Git

_STATUS = ("git", "--no-optional-locks", "status", "--porcelain=v2", "--branch", "--no-ahead-behind", "-uno")
_TIMEOUT = 5


def state_of(repository: Path) -> Git | None:
    """Returns None if git fails, which never stops a submission."""
    try:
        status = subprocess.run(
            _STATUS,
            cwd=repository,
            env=git_environment(),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_TIMEOUT,
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    lines = status.stdout.decode(errors="replace").splitlines()
    headers = dict(line.split(" ", 2)[1:] for line in lines if line.startswith("# branch."))
    commit, branch = headers.get("branch.oid", "(initial)"), headers.get("branch.head", "(detached)")
    if commit == "(initial)":
        return None
    dirty = any(not line.startswith("#") for line in lines)
    return Git(commit=commit, branch=None if branch == "(detached)" else branch[:255], dirty=dirty)
