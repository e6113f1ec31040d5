"""Sets the user of a job's pods, and lets programs run as one whom the image does not know."""

import re
from collections.abc import Iterator

from rota.backends.kubernetes.render.names import HOME, ClusterConfig, slug
from rota.backends.kubernetes.render.volumes import Mounts
from rota.backends.kubernetes.settings import UNPRIVILEGED, Manifest
from rota.lifecycle.model import Job
from rota.spec.models import Role

HOME_FOLDER = f"{HOME}/home"
PASSWD_MOUNT = {"name": "rota-passwd", "mountPath": "/etc/passwd", "subPath": "passwd", "readOnly": True}
PASSWD_FOLDER = {"name": PASSWD_MOUNT["name"], "mountPath": "/rota-passwd"}
_INSTALLS_AS_ROOT = re.compile(
    r"\b(apt-get|apt|apk|yum|dnf|microdnf|zypper) (-\S{1,30} ){0,4}(install|add|update)\b"
)


def security_context(config: ClusterConfig, job: Job, mounts: Mounts) -> Manifest:
    user = config.user(job)
    groups = list(dict.fromkeys([*user.groups, *(each for each in mounts.groups if each != user.gid)]))
    context: Manifest = {"runAsUser": user.uid, "runAsGroup": user.gid}
    return context | ({"supplementalGroups": groups} if groups else {})


def variables(config: ClusterConfig, job: Job) -> dict[str, str]:
    """Returns the variables in which libraries find the user's name when /etc/passwd lacks the uid."""
    return dict.fromkeys(("USER", "LOGNAME"), slug(job.owner)) if config.user(job).uid else {}


def folder_variables(config: ClusterConfig, job: Job, mounts: Mounts) -> dict[str, str]:
    """Returns the variables with which task.sh shares files with a group, and warns of closed folders."""
    own = [path for path, mount in mounts.to_ready.items() if mount.belongs_to != "job"]
    shared = [path for path, each in mounts.by_path.items() if each.group is not None and not each.read_only]
    lists = {"ROTA_OWN_FOLDERS": own, "ROTA_GROUP_FOLDERS": shared} if config.user(job).uid else {}
    return ({"ROTA_UMASK": "002"} if mounts.groups else {}) | {
        name: "\n".join(paths) for name, paths in lists.items() if paths
    }


def replaces_passwd(config: ClusterConfig, job: Job) -> bool:
    """Returns whether Rota supplies /etc/passwd: for the default user, whom no image lists, and for sshd."""
    uid = config.user(job).uid
    return uid == UNPRIVILEGED or bool(uid and job.spec.ssh)


def extends_passwd(config: ClusterConfig, job: Job) -> bool:
    """Returns whether Rota adds to the image's /etc/passwd, whose programs may rely on a user in it."""
    return bool(config.user(job).uid) and not replaces_passwd(config, job)


def passwd_entry(config: ClusterConfig, job: Job) -> str:
    user = config.user(job)
    return f"{slug(job.owner)}:*:{user.uid}:{user.gid}::{HOME_FOLDER}:/bin/sh"


def entries(config: ClusterConfig, job: Job) -> dict[str, str]:
    root, nobody = "root:*:0:0::/root:/bin/sh", "nobody:*:65534:65534::/nonexistent:/bin/false"
    passwd = f"{root}\n{passwd_entry(config, job)}\n{nobody}\n"
    return {"passwd": passwd} if replaces_passwd(config, job) else {}


def passwd_volume(config: ClusterConfig, job: Job, secret: str) -> Manifest:
    if extends_passwd(config, job):
        return {"name": PASSWD_MOUNT["name"], "emptyDir": {}}
    source = {"secretName": secret, "items": [{"key": "passwd", "path": "passwd"}]}
    return {"name": PASSWD_MOUNT["name"], "secret": source}


def warnings(config: ClusterConfig, job: Job, role: Role) -> Iterator[str]:
    command = role.command if isinstance(role.command, str) else " ".join(role.command)
    script = "\n".join(filter(None, (job.spec.setup, role.setup, command)))
    if (uid := config.user(job).uid) and (found := _INSTALLS_AS_ROOT.search(script)):
        yield (
            f"{found[1]} needs root, and your pods run as uid {uid}; put the packages in the image, "
            "or ask an administrator for `uid: 0` in `kubernetes.users`"
        )
