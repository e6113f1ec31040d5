import re

from rota.formats.dlworkspace.fields import Params
from rota.formats.translation import Translation, verbatim
from rota.spec.references.shell import ShellVariables
from rota.spec.references.syntax import OPENING
from rota.spec.yaml.document import KeyPath

USER_PLACEHOLDER = "$$username$$"
_PLACEHOLDER = re.compile(r"\$\$(username|uid|gid)\$\$")
_PLACEHOLDER_VARIABLES = {"username": "DLWS_USER_NAME", "uid": "DLWS_UID", "gid": "DLWS_GID"}
_JOB_ID, _USER = "${{ job.id }}", "${{ job.user }}"
# This sets the variables that are known only once the task runs.
_SETUP = """\
export DLWS_ROLE_IDX="$ROTA_INDEX" DLWS_UID="$(id -u)" DLWS_GID="$(id -g)" POD_NAME="$(uname -n)"
export DLTS_ROLE_IDX="$ROTA_INDEX" DLTS_UID="$DLWS_UID" DLTS_GID="$DLWS_GID"
while read -r role index host ports; do
  case $host in *[a-z]*) address=$(getent hosts "$host" 2>/dev/null) && host=${address%% *} ;; esac
  case $ports in *ssh=*) port=${ports##*ssh=} ;; *) port= ;; esac
  export "DLTS_SD_$role${index}_IP=$host" "DLTS_SD_$role${index}_SSH_PORT=$port"
  if [ "$role $index" = "$ROTA_ROLE $ROTA_INDEX" ]; then
    export DLTS_SD_SELF_IP="$host" DLTS_SD_SELF_SSH_PORT="$port" POD_IP="$host"
  fi
done <"$ROTA_TASKS"
unset role index host ports address port
"""


class _Placeholders(ShellVariables):
    def variable_for(self, reference: str) -> str:
        name = _PLACEHOLDER_VARIABLES[reference]
        # Only an id may stand in arithmetic.
        self.values[name] = "" if reference == "username" else "0"
        return name


def script_of(work: Translation, params: Params) -> str:
    """Returns `cmd` with each placeholder replaced by a variable that is quoted to suit its context."""
    # NUL, which cmd cannot hold, keeps the script's own ${{ out of the way.
    script = params.cmd.replace("\r\n", "\n").replace(OPENING, "\0")
    try:
        script = _Placeholders({}).rewrite(_PLACEHOLDER.sub(r"${{ \1 }}", script))
    except ValueError:
        work.refuse(("cmd",), "a $$ placeholder stands where the shell cannot fill it in; use a variable")
    return verbatim(script.replace("\0", OPENING))


def text_of(work: Translation, text: str, path: KeyPath) -> str:
    """Fills in the placeholders in a variable's value."""
    text = verbatim(text).replace(USER_PLACEHOLDER, _USER)
    if found := _PLACEHOLDER.search(text):
        work.refuse(path, f"{found[0]} is known only once the task runs; use it in cmd")
    return text


def add(work: Translation, params: Params) -> None:
    workers = params.workers if params.is_distributed else 1
    env = _under_both_prefixes(
        JOB_ID=_JOB_ID,
        USER_NAME=_USER,
        USER_EMAIL=_USER,
        VC_NAME="${{ job.queue }}",
        NUM_PS=params.numps if params.is_distributed else 0,
        NUM_WORKER=workers,
        NUM_GPU_PER_WORKER=params.devices_per_worker,
        LAUNCH_CMD=script_of(work, params),
        **({"HOST_NETWORK": "enable"} if params.hostNetwork else {}),
    ) | {
        "DLWS_WORKER_NUM": workers,
        "DLWS_GPU_TYPE": verbatim(params.gpuType),
        "DLWS_IS_NPU_JOB": params.has_npus,
        "DLTS_PREEMPTIBLE": params.preemptionAllowed,
        "DLTS_JOB_TOKEN": _JOB_ID,
        "FAMILY_TOKEN": verbatim(params.familyToken) or _JOB_ID,
    }
    work.put(("env",), env, ("cmd",))
    for field in ("env", "envs"):
        for position, each in enumerate(getattr(params, field)):
            if each.name:
                path = (field, position)
                work.put(("env", each.name), text_of(work, each.value, path), path)
            elif each.value:
                work.warn((field, position), "has no name, so it is left out")
    for name, role in work.job["roles"].items():
        role["env"] = role.get("env", {}) | _under_both_prefixes(ROLE_NAME=name)
    work.job["setup"] = _SETUP


def _under_both_prefixes(**values: object) -> dict[str, object]:
    return {f"{prefix}_{name}": value for prefix in ("DLWS", "DLTS") for name, value in values.items()}
