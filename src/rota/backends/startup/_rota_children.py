"""Keeps Rota's folder on the PYTHONPATH of the programs that a task's Python starts.

The program itself still reads the value that it has set.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from rota.backends.startup import _rota_adapting as adapting
else:
    import _rota_adapting as adapting

_FOLDER = os.path.dirname(__file__)


def _with_the_folder(path: "Any") -> str:
    others = os.fsdecode(path).split(os.pathsep) if path else []
    return os.pathsep.join([_FOLDER, *(entry for entry in others if entry != _FOLDER)])


def _repaired(variables: "Any") -> "Any":
    """An environment that was made from nothing is not the task's, and is left alone."""
    if variables is None or variables is os.environb or "ROTA_PYTHONPATH" not in variables:
        return variables
    return dict(variables, PYTHONPATH=_with_the_folder(variables.get("PYTHONPATH")))


def _adapt_subprocess(subprocess: "Any") -> None:
    def start(original: "Any", *args: "Any", **kwargs: "Any") -> None:
        if "env" in kwargs:
            kwargs["env"] = _repaired(kwargs["env"])
        original(*args, **kwargs)

    adapting.wrap(subprocess.Popen, "__init__", start)


def keep_the_folder() -> None:
    class Environ(type(os.environ)):  # type: ignore[misc]
        def __setitem__(self, key: str, value: str) -> None:
            super().__setitem__(key, value)
            if key == "PYTHONPATH" and self is os.environ:
                os.putenv(key, _with_the_folder(value))

        def __delitem__(self, key: str) -> None:
            super().__delitem__(key)
            if key == "PYTHONPATH" and self is os.environ:
                os.putenv(key, _FOLDER)

    def execve(path: "Any", argv: "Any", env: "Any", original: "Any" = os.execve) -> None:
        original(path, argv, _repaired(env))

    os.environ.__class__ = Environ
    vars(os)["execve"] = execve
    if "subprocess" in sys.modules:
        _adapt_subprocess(sys.modules["subprocess"])
    else:
        adapting.ADAPTERS["subprocess"] = _adapt_subprocess
