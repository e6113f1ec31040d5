"""Chooses a background server's variables. Any command may start one, so most of its own are left out."""

import json
import os
import pwd
import site
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from rota.client.partial import write_private
from rota.home import Home

_REMEMBERED = ("CUDA_VISIBLE_DEVICES", "PATH", "TMPDIR", "LANG", "HOME", "KUBECONFIG")
"""`rota server start` and `restart` take these variables, and later servers keep them."""
_FOR_PYTHON = ("PYTHONHOME", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH")
"""Python itself may not start without these."""
_SETTINGS = (
    *("ROTA_CONFIG", "ROTA_DATABASE", "HOME", "KUBECONFIG"),
    *("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE"),
    *_FOR_PYTHON,
)
_PREFIXES_OF_SETTINGS = ("AWS_", "PG", "KUBERNETES_SERVICE_", "GOOGLE_", "CLOUDSDK_", "AZURE_")
"""Without its settings, a server would reach another database or cluster than its owner's, or none."""
_SYSTEM_PATH = ("/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin")


def server_command(
    home: Home, module: str = "rota.server", *, variables: Mapping[str, str] = os.environ
) -> tuple[list[str], dict[str, str]]:
    # A server started from inside a task must not pass for one of that task's processes.
    env = {name: value for name, value in variables.items() if name != "ROTA_RUN"}
    # With an arena for each thread, glibc keeps what every one of them has ever used.
    env = {"MALLOC_ARENA_MAX": "1", **env, "ROTA_HOME": str(home.path)}
    return [sys.executable, "-P", "-m", module], env


def remember(home: Home) -> dict[str, str]:
    chosen = {name: os.environ[name] for name in _REMEMBERED if name in os.environ}
    home.create()
    write_private(home.server_variables, json.dumps(chosen, indent=2))
    return chosen


def remembered(home: Home) -> dict[str, str]:
    with suppress(OSError, ValueError, AttributeError):
        stored = json.loads(home.server_variables.read_bytes())
        return {name: str(value) for name, value in stored.items() if name in _REMEMBERED}
    return {}


def for_the_background(home: Home) -> dict[str, str]:
    usual = {
        "PATH": os.pathsep.join([os.path.dirname(sys.executable), *_SYSTEM_PATH]),
        "LANG": "C.UTF-8" if sys.platform == "linux" else "en_US.UTF-8",
    }
    with suppress(KeyError):
        account = pwd.getpwuid(os.getuid())
        usual |= {"USER": account.pw_name, "HOME": account.pw_dir}
    settings = {name: value for name, value in os.environ.items() if _is_a_setting(name)}
    if "ROTA_CONFIG" in settings:
        settings["ROTA_CONFIG"] = str(home.config)
    return usual | settings | remembered(home) | _to_find_rota()


def for_this_python(home: Home, variables: Mapping[str, str]) -> dict[str, str]:
    """Returns another installation's variables, changed so that they start this process's Rota."""
    names, own = (*_FOR_PYTHON, "PYTHONPATH", "PYTHONUSERBASE", "PYTHONNOUSERSITE"), for_the_background(home)
    kept = {name: value for name, value in variables.items() if name not in names}
    return kept | {name: own[name] for name in names if name in own}


def private_names(variables: Mapping[str, str]) -> list[str]:
    return sorted(filter(_is_a_setting, variables.keys() - {*_REMEMBERED, *_FOR_PYTHON}))


def _is_a_setting(name: str) -> bool:
    return name.upper() in _SETTINGS or name.startswith(_PREFIXES_OF_SETTINGS)


def _to_find_rota() -> dict[str, str]:
    """Returns the variables that make the server import the same Rota and packages as this process."""
    source = Path(__file__).resolve().parents[2]
    folders = [Path(each).resolve() for each in os.environ.get("PYTHONPATH", "").split(os.pathsep) if each]
    needed = [str(each) for each in folders if each == source or any(each.glob("*.dist-info"))]
    found = {"PYTHONPATH": os.pathsep.join(needed)} if needed else {}
    if site.USER_BASE and site.USER_SITE in sys.path:
        return found | {"PYTHONUSERBASE": site.USER_BASE}
    return found | {"PYTHONNOUSERSITE": "1"}
