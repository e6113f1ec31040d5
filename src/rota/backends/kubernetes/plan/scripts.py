"""The shell that runs in pods. It needs only what coreutils or BusyBox bring beside `sh` and `tar`."""

from importlib.resources import files

_SOURCE = files(__package__).joinpath("task.sh").read_text()
WRAPPER = "".join(f"{line.strip()}\n" for line in _SOURCE.splitlines() if line.strip()[:1] not in ("", "#"))

# It outlasts SIGTERM, so that the spool and the outputs of a pod that is being deleted can still be fetched.
KEEP = (
    "trap 'ending=1; [ ! -e /rota/released ] || exit 0' TERM; trap '[ -z \"$ending\" ] || exit 0' USR2; "
    "trap 'exit 0' USR1; ending=; "
    "echo $$ >/rota/keeper.pid; while :; do sleep 86400 & wait; done"
)
# For a keeper that would be restarted if it left sooner. If its pod is being deleted, the SIGTERM has been.
RELEASE_ON_TERM = ": >/rota/released; read -r pid </rota/keeper.pid && kill -USR2 $pid"
RELEASE = "read -r pid </rota/keeper.pid && kill -USR1 $pid"
STOP = "read -r pid </rota/task.pid && kill -TERM $pid"
CHOWN = 'owner=$1; shift; chown -h "$owner" "$@"; [ ! -d /rota ] || : >/rota/gate-owned'

_NAP = "sleep 0.05 2>/dev/null || sleep 1"
RECEIVE_CODE = """
if [ -e /rota/gate-code ]; then cat >/dev/null
else mkdir -p /rota/work && tar -xf - -C /rota/work && : >/rota/gate-code; fi
"""
RECEIVE_INPUTS = """
if [ -e /rota/gate-inputs ]; then cat >/dev/null
else tar -xf - -C /rota-inputs && : >/rota/gate-inputs; fi
"""
# An image that has no tool to look a name up is taken at its word.
RESOLVE = f"""
until [ -e /rota/up ]; do {_NAP}; done
if command -v getent >/dev/null; then look="getent ahosts"
elif command -v nslookup >/dev/null; then look=nslookup
else look=true; fi
misses=0
while read -r host; do
    until $look "$host" </dev/null >/dev/null 2>&1; do
        [ $((misses += 1)) -lt 40 ] || {{ echo "$host"; exit 1; }}
        {_NAP}
    done
done
"""
LET_GO = ": >/rota/gate-peers"
AWAIT_END = f"until [ -e /rota/ended ]; do {_NAP}; done; cat /rota/ended"
FOLLOW_SPOOL = ': >>/rota/log; exec tail -f -c "+$1" /rota/log'
READ_SPOOL = ': >>/rota/log; exec tail -c "+$1" /rota/log'
PACK = '[ ! -L "$1" ] && cd "$1" 2>/dev/null && [ -n "$(ls -A)" ] || exit 0; exec tar -cf - .'
NOTHING_THERE = 3
COPY_CHECKPOINTS = f"""
until [ -e /rota/gate-owned ] || [ "$1" != wait ]; do {_NAP}; done
cd /from && [ -n "$(ls -A)" ] || exit {NOTHING_THERE}; cp -a ./. /to
"""
EMPTY = 'for folder; do chmod -R u+rwx "$folder"; rm -rf "$folder"/* "$folder"/.[!.]* "$folder"/..?*; done'

VISIT = """
mkdir -p /rota/visitors && echo $$ >"/rota/visitors/$1"
unset ROTA_HOSTS ROTA_TASK_LINES ROTA_WRAPPER
[ -w "$HOME" ] || export HOME=/rota/home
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
HANG_UP = """
read -r pid <"/rota/visitors/$1" && rm "/rota/visitors/$1" && [ -n "$2" ] || exit 0
kill -s HUP -- "-$pid" 2>/dev/null || kill -HUP "$pid"
"""
AWAIT_HOLD = "until [ -s /rota/held ]; do sleep 1; done; cat /rota/held"
