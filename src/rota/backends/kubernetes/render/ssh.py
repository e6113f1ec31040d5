"""Implements `ssh: true`: a key that only this attempt has, and the files that make ssh and sshd use it."""

from collections.abc import Sequence
from typing import NamedTuple

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, PublicFormat

from rota.backends.kubernetes.render.secrets import placeholder
from rota.backends.kubernetes.settings import Manifest

PRIVATE_KEY = "ssh key"
_FILES = ("key", "authorized_keys", "known_hosts", "config", "sshd_config", "session")

_CLIENT = """\
Host *
  IdentityFile /rota/ssh/key
  GlobalKnownHostsFile /rota-ssh/known_hosts
  BatchMode yes
  LogLevel ERROR
"""
_SERVER = """\
HostKey /rota/ssh/key
PidFile /rota/ssh/pid
AuthorizedKeysFile /rota-ssh/authorized_keys
AuthenticationMethods publickey
StrictModes no
MaxStartups 2048
ForceCommand /bin/sh /rota-ssh/session
"""
# What a launcher starts on another task must see that task's PATH and variables, but not its rank.
# Only a launcher's daemon waits for `setup`, since two setups may need ssh to reach each other.
_SESSION = """\
exec "$(command -v bash || echo /bin/sh)" -c 'case $SSH_ORIGINAL_COMMAND in
*[\\ /][op]rted\\ * | *hydra_pmi_proxy* | *deepspeed.launcher.launch*)
    : >/rota/ssh/launched
    while (. /rota/ssh/env 2>/dev/null; [ -n "$ROTA_IN_SETUP" ]); do sleep 1; done ;;
esac
. /rota/ssh/env 2>/dev/null; cd "$(cat /rota/ssh/folder)"
[ -z "$ROTA_UMASK" ] || umask "$ROTA_UMASK"
unset RANK LOCAL_RANK WORLD_SIZE
[ -n "$SSH_ORIGINAL_COMMAND" ] || exec "$0"; eval "$SSH_ORIGINAL_COMMAND"'
"""
KEEP_FOR_SESSIONS = """\
unset ROTA_IN_SETUP
pwd >/rota/ssh/next && command -p mv /rota/ssh/next /rota/ssh/folder
export -p >/rota/ssh/next && command -p mv /rota/ssh/next /rota/ssh/env
"""
"""These lines run after `setup`. They rename, so that a session that starts meanwhile reads whole files."""


class Host(NamedTuple):
    names: Sequence[str]
    address: str
    port: int


def until_setup_ends(script: str | None) -> dict[str, str]:
    """Returns the variable that a task has until KEEP_FOR_SESSIONS has run."""
    return {"ROTA_IN_SETUP": "1"} if KEEP_FOR_SESSIONS in (script or "") else {}


def new_keys() -> dict[str, str]:
    """Makes one key pair, which serves as every task's host key and user key."""
    key = Ed25519PrivateKey.generate()
    public = key.public_key().public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH).decode()
    return {
        PRIVATE_KEY: key.private_bytes(Encoding.PEM, PrivateFormat.OpenSSH, NoEncryption()).decode(),
        "ssh public key": f"{public}\n",
        "ssh known hosts": f"rota-peer {public}\n",
    }


def files(hosts: Sequence[Host]) -> dict[str, str]:
    peers = "".join(
        f"Host {' '.join(dict.fromkeys(host.names))} {host.address}\n"
        f"  HostName {host.address}\n  Port {host.port}\n  HostKeyAlias rota-peer\n"
        for host in hosts
    )
    keys = [placeholder(name) for name in (PRIVATE_KEY, "ssh public key", "ssh known hosts")]
    contents = [*keys, peers + _CLIENT, _SERVER, _SESSION]
    return {f"ssh.{name}": content for name, content in zip(_FILES, contents, strict=True)}


def volume(secret: str) -> Manifest:
    items = [{"key": f"ssh.{name}", "path": name} for name in _FILES]
    return {"name": "rota-ssh", "secret": {"secretName": secret, "items": items}}


MOUNTS = (
    {"name": "rota-ssh", "mountPath": "/rota-ssh"},
    {"name": "rota-ssh", "mountPath": "/etc/ssh/ssh_config", "subPath": "config"},
)
