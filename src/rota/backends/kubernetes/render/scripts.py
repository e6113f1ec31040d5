"""Holds the shell scripts that run in pods. They need only `sh`, `tar`, and coreutils or BusyBox."""

import shlex
from collections.abc import Iterable
from functools import partial

from rota.backends.commands import packaged_script
from rota.backends.mpi import RANK_SCRIPT


def as_list(items: Iterable[str]) -> str:
    """Formats a list for LIST and LIST_METRIC_FILES, with a line break around each item."""
    return "".join(f"\n{each}" for each in sorted(items)) + "\n"


_script = partial(packaged_script, __package__)
FIND_GPUS, LIST = _script("gpus.sh"), _script("list.sh")
_FOR_MPI = f"rota_rank_script={shlex.quote(RANK_SCRIPT)}\n" + _script("ranks.sh")
_AS_ITS_USER = _script("identity.sh")
WRAPPER = FIND_GPUS + _FOR_MPI + _AS_ITS_USER
WRAPPER += "".join(map(_script, ("sharing.sh", "stopping.sh", "timeout.sh", "task.sh")))
OWN, MASK, MASKED_COMMAND = _script("own.sh"), _script("mask.sh"), _script("masked_command.sh")
LIST_METRIC_FILES = _script("metric_files.sh")
# The script's arguments are a uid, and the entry to add unless the image has one for it.
EXTEND_PASSWD = """
{
    [ ! -r /etc/passwd ] || while IFS= read -r line || [ -n "$line" ]; do
        printf '%s\\n' "$line"
        case ${line#*:*:} in "$1":*) set -- "$1" ;; esac
    done </etc/passwd
    [ -z "$2" ] || printf '%s\\n' "$2"
} >/rota-passwd/passwd
"""

# The sidecar outlasts SIGTERM, so that the spool and outputs of a deleted pod can still be fetched.
SIDECAR_MAIN = (
    "trap 'ending=1; [ ! -e /rota/released ] || exit 0' TERM; trap '[ -z \"$ending\" ] || exit 0' USR2; "
    "trap 'exit 0' USR1; ending=; "
    "echo $$ >/rota/keeper.pid; while :; do sleep 86400 & wait; done"
)
# This script is for a sidecar that would be restarted if it left before its pod is deleted.
STOP_SIDECAR_ON_TERM = ": >/rota/released; read -r pid </rota/keeper.pid && kill -USR2 $pid"
STOP_SIDECAR = "read -r pid </rota/keeper.pid && kill -USR1 $pid"
STOP = "read -r pid </rota/task.pid && kill -TERM $pid"
SET_TIMEOUT = 'echo "$1" >/rota/timeout.new && mv /rota/timeout.new /rota/timeout'

_SLEEP = "sleep 0.05 2>/dev/null || sleep 1"
AWAIT_OWNER = f"until [ -e /rota/gate-owned ]; do {_SLEEP}; done"
_AWAIT_OWNER_IF_ASKED = f'until [ -e /rota/gate-owned ] || [ "$1" != wait ]; do {_SLEEP}; done'
# A tar that was cut between two files looks whole. So its last member is this folder, which becomes the gate.
LAST_MEMBER = ".sent"
# The arguments are whether to wait, the gate to open, and this attempt's shared folder, if it has one.
RECEIVE_FILES = f"""
[ ! -e "/rota/gate-$2" ] || {{ cat >/dev/null; exit; }}
{_AWAIT_OWNER_IF_ASKED}
[ -z "$3" ] || for each in /rota/shared/*; do
    [ "$each" = "$3" ] || {{ chmod -R u+rwx "$each"; rm -rf "$each"; }} 2>/dev/null
done
mkdir -p /rota/work && tar -xpf - -C /rota && mv /rota/{LAST_MEMBER} "/rota/gate-$2"
"""
HAS_GNU_TAR = "case $(tar --version 2>&1) in *GNU*) ;; *) exit 1 ;; esac"
RECEIVE_INPUTS = f"""
if [ -e /rota/gate-inputs ]; then cat >/dev/null
else tar -xpf - -C /rota-inputs && mv /rota-inputs/{LAST_MEMBER} /rota/gate-inputs; fi
"""
# In an image with no tool to look a name up, the check is skipped.
RESOLVE = f"""
until [ -e /rota/up ]; do {_SLEEP}; done
if command -v getent >/dev/null; then look="getent ahosts"
elif command -v nslookup >/dev/null; then look=nslookup
else look=true; fi
misses=0
while read -r host; do
    until $look "$host" </dev/null >/dev/null 2>&1; do
        [ $((misses += 1)) -lt 40 ] || {{ echo "$host"; exit 1; }}
        {_SLEEP}
    done
done
"""
OPEN_PEERS_GATE = ": >/rota/gate-peers"
AWAIT_END = f"until [ -e /rota/ended ]; do {_SLEEP}; done; cat /rota/ended"
FOLLOW_SPOOL = ': >>/rota/log; exec tail -f -c "+$1" /rota/log'
READ_SPOOL = ': >>/rota/log; exec tail -c "+$1" /rota/log'
PACK = """
[ ! -L "$1" ] && cd "$1" 2>/dev/null && [ -n "$(ls -A)" ] || exit 0
case $(tar --version 2>&1) in *GNU*) exec tar -cSf - . ;; *) exec tar -cf - . ;; esac
"""
# The script reads the files' names as quoted words, since BusyBox's tar may take no list.
PACK_FILES = """
cd "$1" && eval "set -- $(cat)" || exit
case $(tar --version 2>&1) in *GNU*) set -- -S --no-recursion --hard-dereference --no-unquote "$@" ;; esac
exec tar -cf - "$@"
"""
HASH_FILES = 'cd "$1" && eval "set -- $(cat)" && sha256sum "$@"'
NOTHING_THERE = 3
_EMPTY = 'chmod -R u+rwx "$folder"; rm -rf "$folder"/* "$folder"/.[!.]* "$folder"/..?*'
EMPTY = f"for folder; do {_EMPTY}; done"
# A copy that was interrupted may have left files in the target.
COPY_CHECKPOINTS = f"""
cd /from && [ -n "$(ls -A)" ] || exit {NOTHING_THERE}
folder=/to; {{ {_EMPTY}; }} 2>/dev/null; cp -a ./. /to
"""
RECEIVE_CHECKPOINTS = "tar -xpf - -C /to"

EXEC_SESSION = (
    _AS_ITS_USER
    + """
mkdir -p /rota/visitors && echo $$ >"/rota/visitors/$1"
unset ROTA_HOSTS ROTA_TASK_LINES ROTA_WRAPPER ROTA_STARTUP
rota_settle_in
[ ! -e /rota/gpus ] || . /rota/gpus
[ ! -d /rota/start ] || cd /rota/start
[ ! -e /rota/gate-code ] || cd "/rota/work/$2"
[ -z "$3" ] || { export TERM="$3"; stty rows "$4" cols "$5" 2>/dev/null; }
shift 5
read -r _ _ _ _ group _ </proc/$$/stat
# In a group of its own, so that hanging up reaches its children.
command -v "$1" >/dev/null && [ "$group" != $$ ] && command -v setsid >/dev/null && exec setsid "$@"
command -v "$1" >/dev/null && exec "$@"
echo "rota: $1: command not found; add it to the image or to the job's setup, or give its whole path" >&2
exit 127
"""
)
HANG_UP = """
read -r pid <"/rota/visitors/$1" && rm "/rota/visitors/$1" && [ -n "$2" ] || exit 0
kill -s HUP -- "-$pid" 2>/dev/null || kill -HUP "$pid"
"""
AWAIT_HOLD = "until [ -s /rota/held ]; do sleep 1; done; cat /rota/held"
