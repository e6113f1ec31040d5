"""Keeps the users of a shared machine apart, by running each one's tasks as a Unix user of their own."""

import os
import pwd
import stat
from pathlib import Path

from typing_extensions import TypedDict

from rota.backends.local.settings import LocalSettings
from rota.errors import Conflict
from rota.lifecycle.model import Job
from rota.store.files.layout import Layout, job_key
from rota.text import quote

_HUMAN_UIDS = range(1000, 2**32)
_NOBODY = 65534


class Account(TypedDict):
    name: str
    uid: int
    gid: int
    groups: list[int]
    home: str


def describe_account(name: str) -> Account:
    try:
        entry = pwd.getpwnam(name)
    except KeyError:
        raise Conflict(
            f"this machine has no Unix user {quote(name)} to run tasks as; "
            "an administrator adds one, or names one with `rota users set --unix-user`"
        ) from None
    if entry.pw_uid in (0, os.geteuid()):
        raise Conflict(f"the Unix user {name} can read the server's data, so tasks cannot run as it")
    groups = os.getgrouplist(name, entry.pw_gid)
    return Account(name=name, uid=entry.pw_uid, gid=entry.pw_gid, groups=groups, home=entry.pw_dir)


class Accounts:
    def __init__(self, settings: LocalSettings, storage: Path) -> None:
        self._are_trusted = settings.trusted_users
        self._own, self._others = Layout(storage), Layout(Path(settings.task_folder))

    def require_privacy(self) -> None:
        if self._are_trusted:
            return
        if os.geteuid() != 0:
            raise Conflict(
                "this server is not root, so every user's tasks could read its data and each other's; run "
                "it as root, or set `local.trusted_users: true` if they all trust each other"
            )
        for folder in (self._own.blobs, self._own.root / "jobs"):
            folder.mkdir(exist_ok=True)
            folder.chmod(0o700)

    def unix_user(self, user: str, chosen: str | None) -> str | None:
        if self._are_trusted:
            return None
        self.require_privacy()
        account = describe_account(chosen or user)
        # A name from an identity provider must not be enough to become `postgres`.
        if not chosen and (account["uid"] not in _HUMAN_UIDS or account["uid"] == _NOBODY):
            raise Conflict(
                f"the Unix user {user} is one of the system's; an administrator names another, "
                f"with `rota users set {user} --unix-user NAME`"
            )
        self._check_the_folder()
        return account["name"]

    def layout(self, job: Job) -> Layout:
        return self._others if job.unix_user else self._own

    def prepared_layout(self, job: Job) -> Layout:
        """Makes the job's folders. Only the leaves are the user's, who so cannot swap a parent for a link."""
        if job.unix_user:
            self._check_the_folder()
            key = Path(job_key(job.id))
            try:
                for folder in (*reversed(key.parents[:-1]), key):
                    _make_traversable(self._others.root / folder)
            except OSError as error:
                raise Conflict(f"cannot make {error.filename}: {error.strerror}") from None
        return self.layout(job)

    def _check_the_folder(self) -> None:
        root, advice = self._others.root, "an administrator sets `local.task_folder` to another"
        try:
            if not root.exists():
                _make_traversable(root)
            for folder in (root, *root.resolve().parents):
                status = folder.stat()
                is_guarded = not status.st_mode & 0o022 or (folder != root and status.st_mode & stat.S_ISVTX)
                if status.st_uid != os.geteuid() or not is_guarded or not status.st_mode & stat.S_IXOTH:
                    problem = f"users must be able to enter {folder}, and only root to change it"
                    raise Conflict(f"{problem}; {advice}")
        except OSError as error:
            raise Conflict(f"cannot use {root} for tasks' files: {error.strerror}; {advice}") from None


def _make_traversable(folder: Path) -> None:
    """Makes a folder that users can pass through, but neither list nor change."""
    folder.mkdir(0o711, exist_ok=True)
    folder.chmod(0o711)
