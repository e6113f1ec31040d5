"""Whom a job's pods run as, and what lets ordinary programs run as a user whom the image does not know."""

import re
from collections.abc import Iterator

from rota.backends.kubernetes.plan.names import HOME, Site, attempt_name, slug
from rota.backends.kubernetes.plan.volumes import Mounts
from rota.backends.kubernetes.settings import UNPRIVILEGED, Manifest
from rota.lifecycle.model import Job
from rota.spec.models import Role

HOME_FOLDER = f"{HOME}/home"
PASSWD_MOUNT = {"name": "rota-passwd", "mountPath": "/etc/passwd", "subPath": "passwd", "readOnly": True}
PASSWD_FOLDER = {"name": PASSWD_MOUNT["name"], "mountPath": "/rota-passwd"}
_INSTALLS_AS_ROOT = re.compile(
    r"\b(apt-get|apt|apk|yum|dnf|microdnf|zypper) (-\S{1,30} ){0,4}(install|add|update)\b"
)


def security_context(site: Site, job: Job, mounts: Mounts) -> Manifest:
    user = site.user(job)
    groups = list(dict.fromkeys([*user.groups, *(each for each in mounts.groups if each != user.gid)]))
    return {"runAsUser": user.uid, "runAsGroup": user.gid} | (
        {"supplementalGroups": groups} if groups else {}
    )


def variables(site: Site, job: Job) -> dict[str, str]:
    """Libraries ask these for the user's name when /etc/passwd does not list the uid."""
    return dict.fromkeys(("USER", "LOGNAME"), slug(job.owner)) if site.user(job).uid else {}


def folder_variables(site: Site, job: Job, mounts: Mounts) -> dict[str, str]:
    """With these, task.sh lets a group change the task's files, and names what is closed to it."""
    own = [path for path, mount in mounts.to_ready.items() if mount.belongs_to != "job"]
    shared = [path for path, each in mounts.by_path.items() if each.group is not None and not each.read_only]
    lists = {"ROTA_OWN_FOLDERS": own, "ROTA_GROUP_FOLDERS": shared} if site.user(job).uid else {}
    return ({"ROTA_UMASK": "002"} if mounts.groups else {}) | {
        name: "\n".join(paths) for name, paths in lists.items() if paths
    }


def replaces_passwd(site: Site, job: Job) -> bool:
    """No image lists the default user, and sshd needs an entry that has a shell and is not locked."""
    uid = site.user(job).uid
    return uid == UNPRIVILEGED or bool(uid and job.spec.ssh)


def extends_passwd(site: Site, job: Job) -> bool:
    """Any other user may be one of the image's, whose name and home its programs rely on."""
    return bool(site.user(job).uid) and not replaces_passwd(site, job)


def passwd_entry(site: Site, job: Job) -> str:
    user = site.user(job)
    return f"{slug(job.owner)}:*:{user.uid}:{user.gid}::{HOME_FOLDER}:/bin/sh"


def entries(site: Site, job: Job) -> dict[str, str]:
    """Returns entries of the attempt's Secret."""
    lines = (
        "root:*:0:0::/root:/bin/sh",
        passwd_entry(site, job),
        "nobody:*:65534:65534::/nonexistent:/bin/false",
    )
    return {"passwd": "".join(f"{line}\n" for line in lines)} if replaces_passwd(site, job) else {}


def passwd_volume(site: Site, job: Job) -> Manifest:
    if extends_passwd(site, job):
        return {"name": PASSWD_MOUNT["name"], "emptyDir": {}}
    source = {"secretName": attempt_name(job.id, job.attempt), "items": [{"key": "passwd", "path": "passwd"}]}
    return {"name": PASSWD_MOUNT["name"], "secret": source}


def warnings(site: Site, job: Job, role: Role) -> Iterator[str]:
    command = role.command if isinstance(role.command, str) else " ".join(role.command)
    script = "\n".join(filter(None, (job.spec.setup, role.setup, command)))
    if (uid := site.user(job).uid) and (found := _INSTALLS_AS_ROOT.search(script)):
        yield (
            f"{found[1]} needs root, and your pods run as uid {uid}; put the packages in the image, "
            "or ask an administrator for `uid: 0` in `kubernetes.users`"
        )
