"""Keeps a task that picks GPUs by number to its own: number n means its nth GPU, as in a container.

Nothing hides the other GPUs from a local process, so each value of CUDA_VISIBLE_DEVICES is translated where
it is set: here for the job's own commands, and by `startup/_rota_gpus.py` in every Python.
"""

import re
from collections.abc import Sequence

from rota.backends.commands import Command, TaskFolders, command_of, with_scripts_changed
from rota.lifecycle.model import Job
from rota.spec.references.assignments import assigned_values

_VISIBLE = "CUDA_VISIBLE_DEVICES"
_CHANGES_A_VARIABLE = re.compile(r"\+\+|--|:=|[-+]=")

# This is `translated` of `_rota_gpus.py` for a POSIX shell. It runs in a subshell, and changes `picked`.
_PICKER = r"""set +eu -f; IFS=,; set -- $ROTA_GPUS; kept=; lacking=
for word in $picked; do
  word=${word#"${word%%[! ]*}"}
  case $word in [0-9]*) ;; *) break ;; esac
  n=${word%%[!0-9]*}; n=${n#"${n%%[!0]*}"}; n=${n:-0}
  case ,$ROTA_GPUS, in
    *,$n,*) gpu=$n ;;
    *) [ ${#n} -le 4 ] || break
       if [ "$n" -lt $# ]; then eval "gpu=\${$((n + 1))}"; else [ "$n" -ge 64 ] || lacking=$n; break; fi ;;
  esac
  case $kept, in *,"$gpu",*) ;; *) kept=$kept,$gpu ;; esac
done
[ -z "$kept$lacking" ] || picked=${kept#,}
if [ -n "$lacking" ] && [ -z "$kept" ] && [ $# != 0 ]; then
  echo "rota: CUDA_VISIBLE_DEVICES picks GPU $lacking, but the task has only $#, numbered from 0" >&2; kill $$
elif [ -n "$lacking" ]; then
  echo "rota: GPU $lacking of CUDA_VISIBLE_DEVICES is left out, since the task has $#; ask with --gpu" >&2
fi"""
_PICKING = '"$(picked={}; {{ set +x; }} 2>/dev/null; eval "${{ROTA_GPUS_PICKER-}}"; printf %s "$picked")"'


def in_order(devices: Sequence[str]) -> list[str]:
    """Puts GPU n at place n wherever the task has that many, so that the number n has only one meaning.

    A program that passes on one of the task's real numbers, and one that counts from 0, then agree.
    """
    places = [str(place) for place in range(len(devices))]
    others = (device for device in devices if device not in places)
    return [place if place in devices else next(others) for place in places]


def variables(own: Sequence[str], of_the_machine: Sequence[str]) -> dict[str, str]:
    """On a machine that offers no GPU, there is no other job's to keep a task from."""
    listed = ",".join(in_order(own))
    return {_VISIBLE: listed} | ({"ROTA_GPUS": listed} if of_the_machine else {})


def confined_command(job: Job, role: str, folders: TaskFolders) -> Command:
    """Returns the command with each of its assignments to CUDA_VISIBLE_DEVICES translated as it runs."""
    command = command_of(job, role, folders)
    changed = with_scripts_changed(command, _translating)
    if changed == command:
        return command
    return changed._replace(env=command.env | {"ROTA_GPUS_PICKER": _PICKER})


def _translating(script: str) -> str:
    pieces, done = [], 0
    for start, end in assigned_values(script, _VISIBLE) if f"{_VISIBLE}=" in script else ():
        # A subshell would lose the effect of `$((next++))`, so such a value is left to the program's Python.
        if end > start and not _CHANGES_A_VARIABLE.search(script, start, end):
            pieces += [script[done:start], _PICKING.format(script[start:end])]
            done = end
    return "".join([*pieces, script[done:]])
