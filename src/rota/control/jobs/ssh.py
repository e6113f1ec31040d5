"""Serves `rota ssh`: an sshd for one connection, on a command's input and output, with the caller's keys.

Rota has already authenticated both ends, so the host key is generated for each connection.
"""

from collections.abc import Sequence

from rota.errors import Conflict
from rota.lifecycle.model import Job

_SCRIPT = r"""
rota_sshd=$(PATH=$PATH:/usr/sbin:/sbin; command -v sshd) || {
    echo 'rota: ssh needs sshd where the task runs; install openssh-server there, or use `rota exec`' >&2
    exit 127
}
rota_dir=$(mktemp -d) && cd "$rota_dir" || exit 126
trap 'rm -rf "$rota_dir"' EXIT
trap 'exit 129' HUP TERM
printf '%s\n' "$@" >keys
(cd "$OLDPWD" && unset TERM && export -p && printf 'cd "$PWD"\n') >env
ssh-keygen -q -t ed25519 -N '' -f host </dev/null || exit 126
cat >session <<END
. '$rota_dir/env' 2>/dev/null
[ -n "\$SSH_ORIGINAL_COMMAND" ] || exec "\$0"
eval "\$SSH_ORIGINAL_COMMAND"
END
cat >config <<END
HostKey $rota_dir/host
AuthorizedKeysFile $rota_dir/keys
AuthenticationMethods publickey
StrictModes no
LogLevel ERROR
PrintMotd no
ForceCommand exec $(command -v bash || echo /bin/sh) -c ". '$rota_dir/session'"
END
for rota_sftp in "${rota_sshd%/*}"/../lib*/sftp-server /usr/lib*/*ssh/sftp-server; do
    [ ! -x "$rota_sftp" ] || { echo "Subsystem sftp $rota_sftp" >>config; break; }
done
mkdir -p /run/sshd 2>/dev/null
"$rota_sshd" -i -e -f "$rota_dir/config"
"""


def server_for(job: Job, keys: Sequence[str]) -> list[str]:
    if not job.spec.ssh:
        raise Conflict(f"job {job.id} was submitted without `ssh: true`; add that, or use `rota exec`")
    return ["/bin/sh", "-c", _SCRIPT, "rota", *keys]
