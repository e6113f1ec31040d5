import re
from collections.abc import Iterator
from typing import Any

from rota.formats.nvflare.meta import LAUNCHERS, Meta
from rota.formats.translation import Translation
from rota.spec.models import Role
from rota.spec.yaml.document import KeyPath
from rota.spec.yaml.problems import validate

_DEFAULTS = {"resource_spec": "@default", "launcher_spec": "default"}
_MAX_OPTIONS = 100
_KEYS = {
    "num_of_gpus": "gpu",
    "gpu": "gpu",
    "num_of_cpus": "cpu",
    "cpu": "cpu",
    "memory": "memory",
    "shm_size": "shm",
    "image": "image",
}


def sites_with_needs(meta: Meta) -> list[str]:
    named = (site for key, default in _DEFAULTS.items() for site in getattr(meta, key) if site != default)
    return list(dict.fromkeys(named))


def needs_of(work: Translation, meta: Meta, site: str) -> dict[str, Any]:
    """Returns the site's `image` and the keys of its `resources`."""
    needs = {}
    for count, (path, value) in enumerate(_options(meta, site)):
        if count == _MAX_OPTIONS:
            work.refuse(path[:2], f"has more than {_MAX_OPTIONS} options for one site")
        if key := _KEYS.get(str(path[-1])):
            if key == "shm":
                # Docker's units are binary.
                value = re.sub(r"(?<=[0-9][kmg])b?$", "i", str(value), flags=re.IGNORECASE)
            role = {key: value} if key == "image" else {"resources": {key: value}}
            document = work.source.part((), {"command": "true", **role})
            document.flags = {(): work.source.where(path)}
            checked = validate(Role, document)
            needs[key] = checked.image if key == "image" else getattr(checked.resources, key)
        elif path[-1] == "mem_per_gpu_in_GiB":
            work.warn((path[0],), "mem_per_gpu_in_GiB is not checked: a task gets whole GPUs")
        else:
            work.warn(path, "has no counterpart in Rota, so it is left out")
    return {
        key: int(each) if isinstance(each, float) and each.is_integer() else each
        for key, each in needs.items()
        if each
    }


def _options(meta: Meta, site: str) -> Iterator[tuple[KeyPath, Any]]:
    """Yields the site's options. A later one overrides an earlier one."""
    for key, default in _DEFAULTS.items():
        for name in (default, site):
            for option, value in getattr(meta, key).get(name, {}).items():
                if option in LAUNCHERS and isinstance(value, dict):
                    yield from (((key, name, option, inner), each) for inner, each in value.items())
                else:
                    yield (key, name, option), value
