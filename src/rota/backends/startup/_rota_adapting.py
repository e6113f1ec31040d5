"""Gives the adapters of frameworks the facts of a task's group, and a way to run after an import."""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from importlib.machinery import ModuleSpec
    from typing import Any

NO_GROUP = "rota: the tasks form no group: "
"""`lifecycle/causes.py` looks for this."""
ADAPTERS: "dict[str, Callable[[Any], None]]" = {}
"""Each adapter is called with the module of its name, once the program has imported it."""


def group_size() -> int:
    """Returns the number of tasks that run this same program as one group."""
    nodes = os.environ.get("NNODES", "")
    return int(nodes) if nodes.isdigit() and nodes == os.environ.get("PET_NNODES") else 1


def is_under_mpi() -> bool:
    return not {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "PMIX_RANK"}.isdisjoint(os.environ)


def tasks_alike() -> int:
    """Returns the number of tasks that run this program, whatever a script has done to NNODES."""
    return 1 if is_under_mpi() else int(os.environ.get("ROTA_GROUP_ALIKE", "1"))


def refuse(why: str) -> None:
    raise SystemExit(NO_GROUP + why)


def about_the_role(name: str) -> str:
    return (
        f"the role {name} has another program, launcher or number of GPUs; give it "
        "`env: {NNODES: 1}` to leave it out, "
        f"or give the job `env: {{NNODES: {os.environ['PET_NNODES']}}}` to join all roles"
    )


def refuse_to_train_alone() -> None:
    if tasks_alike() > 1 and "ROTA_GROUP_UNLIKE" in os.environ:
        role = about_the_role(os.environ["ROTA_GROUP_UNLIKE"])
        refuse(f"each would train alone or wait for ever, since {role}")


def wrap(owner: "Any", name: str, wrapper: "Callable[..., Any]") -> None:
    """`wrapper` gets the original as its first argument. A release that lacks the name is left alone."""
    from functools import wraps

    original = getattr(owner, name, None)
    if original is not None:
        setattr(owner, name, wraps(original)(lambda *args, **kwargs: wrapper(original, *args, **kwargs)))


class AfterImport:
    """Finds no module of its own, but has the loader of each one in ADAPTERS run its adapter."""

    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "ModuleSpec | None":
        if name not in ADAPTERS:
            return None
        from importlib.machinery import SourceFileLoader

        others = (each for each in sys.meta_path if each is not self and hasattr(each, "find_spec"))
        spec = next(filter(None, (each.find_spec(name, path, target) for each in others)), None)
        if spec is not None and isinstance(spec.loader, SourceFileLoader):
            loader = spec.loader

            def execute(original: "Any", module: "Any") -> None:
                vars(loader).pop("exec_module", None)
                original(module)
                ADAPTERS[name](module)

            wrap(loader, "exec_module", execute)
        return spec
