"""Collects what the personal server's tasks inherit from the process that submits them."""

import json
import os
import sys

from rota.client.server_environment import remembered
from rota.home import Home
from rota.inherited import BYTES_VARIABLE, CONDITIONS_VARIABLE, LIMITS, Conditions, is_task_variable
from rota.text import format_bytes, quote
from rota.wire import UMASK_VARIABLE

_MAX_VARIABLE_BYTES = 128 * 1024 - 1 if sys.platform == "linux" else sys.maxsize
"""Linux starts no program with a longer `NAME=VALUE`."""
_MAX_TOTAL_BYTES = 2 * 1024**2
_COMMAND_BYTES = 32 * 1024
_RENDEZVOUS = ("MASTER_ADDR", "MASTER_PORT")


def with_whole_paths(home: Home) -> dict[str, str]:
    """Returns absolute paths for this process's variables that name Rota's files by relative ones."""
    paths = {"ROTA_HOME": str(home.path), "ROTA_CONFIG": str(home.config)}
    paths["ROTA_CA_FILE"] = os.path.abspath(os.environ.get("ROTA_CA_FILE", ""))
    return {name: path for name, path in paths.items() if not os.path.isabs(os.environ.get(name) or "/")}


def inheritance(home: Home) -> dict[str, str]:
    umask = os.umask(0o077)  # The only way to read it is to set it.
    os.umask(umask)
    variables, not_text = {}, []
    too_large = _too_large()
    paths = {os.fsencode(name): os.fsencode(path) for name, path in with_whole_paths(home).items()}
    for name, value in {**os.environb, **paths}.items():
        if name and name not in too_large:
            try:
                variables[name.decode()] = value.decode()
            except UnicodeDecodeError:
                not_text.append((name + b"=" + value).hex())
    return variables | {
        UMASK_VARIABLE: f"{umask:03o}",
        BYTES_VARIABLE: " ".join(not_text),
        CONDITIONS_VARIABLE: json.dumps(Conditions.of_this_process()),
    }


def not_inherited(home: Home) -> list[str]:
    """Returns warnings about what this process has and the tasks of the server in `home` will not."""
    warnings = [
        f"tasks do not get the variable {quote(name.decode(errors='replace'))}, since a program cannot start "
        f"with its {format_bytes(len(os.environb[name]))}; put the value in a file"
        for name in _too_large()
    ]
    # Inside a task these variables are Rota's own, so nobody means to pass them on.
    if "ROTA_RUN" not in os.environ:
        if replaced := sorted(name for name in os.environ if is_task_variable(name) or name in _RENDEZVOUS):
            warnings.append(f"tasks do not get your {', '.join(replaced)}, since Rota sets its own")
        if (threads := os.environ.get("OMP_NUM_THREADS", "1")) != "1":
            warnings.append(
                "tasks do not get your OMP_NUM_THREADS, since their threads follow `resources.cpu`; "
                f"to keep it, add `--env OMP_NUM_THREADS={threads}`, and unset it here"
            )
        devices = os.environ.get("CUDA_VISIBLE_DEVICES")
        if devices and devices != remembered(home).get("CUDA_VISIBLE_DEVICES"):
            warnings.append(
                "tasks do not get your CUDA_VISIBLE_DEVICES, since Rota picks their GPUs; "
                "to keep the server to those GPUs, run `rota server restart` with it set"
            )
    return warnings + _server_warnings(home)


def _too_large() -> list[bytes]:
    """Returns the names of the variables that must go before a program can start, the largest first."""
    # Each variable also takes a pointer and a NUL.
    sizes = {name: len(name) + len(value) + 1 for name, value in os.environb.items()}
    excess = sum(sizes.values()) + 9 * len(sizes)
    excess -= min(os.sysconf("SC_ARG_MAX"), _MAX_TOTAL_BYTES) - _COMMAND_BYTES
    names = []
    for name in sorted(sizes, key=sizes.__getitem__, reverse=True):
        if excess <= 0 and sizes[name] <= _MAX_VARIABLE_BYTES:
            break
        names.append(name)
        excess -= sizes[name]
    return names


def _server_warnings(home: Home) -> list[str]:
    if (address := home.address()) and (name := address.other_machine):
        return [f"the job runs on {name}, where this home's server is"]
    if not (address and address.bounds):
        return []
    own, (priority, *hard_limits) = Conditions.of_this_process(), address.bounds
    worse = [
        f"a lower limit on {words}"
        for words, soft, hard in zip(LIMITS.values(), own.limits, hard_limits, strict=False)
        if soft > hard
    ]
    if -priority > max(own.niceness, 0):
        worse.append(f"a niceness of {-priority}")
    if not worse:
        return []
    return [
        f"unlike you, the server and its tasks have {' and '.join(worse)}; run `rota server restart` here"
    ]
