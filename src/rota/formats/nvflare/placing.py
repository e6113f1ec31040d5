"""Decides where a job's server and clients run: in one task, or as roles at the sites of a project."""

import re
import shlex
from itertools import count
from posixpath import normpath
from typing import Any

from rota.errors import InvalidInput
from rota.formats.nvflare.meta import ALL, SERVER, Deployment, is_site_name
from rota.formats.nvflare.needs import needs_of, sites_with_needs
from rota.formats.translation import Translation, verbatim, without_empty
from rota.spec import sites
from rota.spec.models import MAX_SITES
from rota.text import quote

LAUNCH = 'exec python3 -c "$NVFLARE_LAUNCHER"'
_MAX_CLIENTS = 1000
_PORTS = ["fl"]
_AS_A_CLIENT = {"helper": True, "optional": True}
_DEFAULT_NAME = re.compile(r"site-\d+")


def on_one_site(work: Translation, deployment: Deployment) -> None:
    meta = deployment.meta
    clients = _chosen_clients(work, deployment) or deployment.clients
    if not clients:
        # With no names to go by, NVFlare's simulator makes two.
        named = _named_clients(deployment)
        clients = _filled_up(named, meta.min_clients or 1 if named else max(meta.min_clients or 1, 2))
    if len(clients) > _MAX_CLIENTS:
        work.refuse((), f"has more than the {_MAX_CLIENTS:,} clients that one site runs")
    apps = {site: _path_of(work, deployment, site) for site in (SERVER, *clients)}
    needs = [needs_of(work, meta, site) for site in apps]
    _warn_of_unused_needs(work, deployment, clients)
    images = list(dict.fromkeys(each["image"] for each in needs if "image" in each))
    if len(images) > 1:
        work.warn(("launcher_spec",), f"on one site all share a task, whose image is {images[0]}")
    if sum("gpu" in each for each in needs) > 1:
        work.warn(("resource_spec",), "on one site all share the GPUs of the largest request; see --gpu")
    resources = {key: sum(each.get(key, 0) for each in needs) for key in ("cpu", "memory", "shm")}
    resources["gpu"] = max(each.get("gpu", 0) for each in needs)
    if resources["memory"] and not all("memory" in each for each in needs):
        rule = "on one site, memory is limited only if the server and every client name theirs"
        work.warn(("resource_spec",), rule)
        resources["memory"] = 0
    work.job["code"] = work.folder.code if work.folder else "."
    work.put(("image",), next(iter(images), None), ("launcher_spec",))
    arguments = (verbatim(shlex.quote(f"{site}={app}")) for site, app in apps.items())
    work.job |= {"command": " ".join([LAUNCH, *arguments]), "ports": _PORTS}
    work.put(("resources",), without_empty(resources) or None, ("resource_spec",))


def in_a_project(work: Translation, deployment: Deployment) -> None:
    meta = deployment.meta
    listed = _chosen_clients(work, deployment) or deployment.clients
    clients = listed or _clients_with_own_roles(work, deployment)
    is_any_placed = any(client in work.params for client in clients)
    if len(clients) >= MAX_SITES:
        work.refuse(("deploy_map",), f"has more clients than a project's {MAX_SITES} sites")
    _warn_of_unused_needs(work, deployment, listed or _named_clients(deployment))
    for client in {sites.ALL, sites.HERE}.intersection(map(str.lower, clients)):
        work.refuse(("deploy_map",), f"`{client}` has a meaning of its own among sites; rename that client")
    places = {client: _site_for(work, client) for client in clients}
    for client, site in places.items():
        if (other := next(each for each in places if places[each] == site)) != client:
            problem = f"{other} and {client} would both run at {site}; a site runs one client"
            work.refuse(("deploy_map",), problem)
    work.job["project"] = work.project
    work.put(("min_sites",), meta.min_clients or 1, ("min_clients",))
    # NVFlare's `min_clients` is meant for machines that are offline, and it exports 1 by default.
    work.job["wait_for_reviews"] = True
    required = [places.get(client, client) for client in meta.mandatory_clients]
    work.put(("required_sites",), required or None, ("mandatory_clients",))
    server = _role(work, deployment, SERVER, str(work.params.pop(SERVER, sites.HERE))) | {"ports": _PORTS}
    work.job["roles"] = {SERVER: server}
    for client, site in places.items():
        work.job["roles"][client] = _role(work, deployment, client, site) | _AS_A_CLIENT
    if not listed:
        # A submitter who places clients by hand also decides whether the server's site has one.
        taken = [*places.values(), *([server["sites"]] if is_any_placed else [])]
        others = _role(work, deployment, ALL, sites.ALL) | _AS_A_CLIENT
        work.job["roles"][sites.ALL] = others | without_empty({"except_sites": list(dict.fromkeys(taken))})


def _role(work: Translation, deployment: Deployment, name: str, site: str) -> dict[str, Any]:
    needs, path = needs_of(work, deployment.meta, name), ("roles", sites.ALL if name == ALL else name)
    work.trace(path, ("deploy_map", deployment.apps.get(name) or deployment.apps[ALL]))
    work.trace((*path, "resources"), ("resource_spec", name))
    if name != ALL:
        is_named_by_needs = name not in deployment.apps and name in deployment.meta.resource_spec
        where = work.source.where(("resource_spec",)) if is_named_by_needs else work.origins[path]
        work.origins[*path, "sites"] = f"{where}: {name} (place it with --param {name}=SITE)"
    code = normpath(f"{work.folder.code if work.folder else '.'}/{_path_of(work, deployment, name)}")
    image = needs.pop("image", None)
    return without_empty({"sites": site, "code": code, "image": image, "command": LAUNCH, "resources": needs})


def _path_of(work: Translation, deployment: Deployment, site: str) -> str:
    app = deployment.apps.get(site) or deployment.apps[ALL]
    return work.folder.path_of(app) if work.folder else app


def _site_for(work: Translation, client: str) -> str:
    site = str(work.params.pop(client, client.replace("_", "-"))).strip().lower()
    if site == sites.ALL:
        raise InvalidInput(f"--param {client}: a client runs at one site; name it")
    return site


def _named_clients(deployment: Deployment) -> list[str]:
    """Returns the clients that a job for `@ALL` mentions by name."""
    named = (*sites_with_needs(deployment.meta), *deployment.meta.mandatory_clients)
    return [name for name in dict.fromkeys(named) if name != SERVER and is_site_name(name)]


def _clients_with_own_roles(work: Translation, deployment: Deployment) -> list[str]:
    """Returns the clients of a job for `@ALL` that the role for every site cannot serve."""
    # An exported job names no client, so a param such as `site-1=south` both names and places one.
    placed = filter(_DEFAULT_NAME.fullmatch, work.params)
    meta, named = deployment.meta, list(dict.fromkeys([*_named_clients(deployment), *placed]))
    if len(named) > _MAX_CLIENTS:
        work.refuse((), f"names more than {_MAX_CLIENTS:,} clients")
    usual = needs_of(work, meta, ALL)
    return [
        name
        for name in named
        if needs_of(work, meta, name) != usual
        or name in work.params
        or name != name.lower().replace("_", "-")
    ]


def _chosen_clients(work: Translation, deployment: Deployment) -> list[str]:
    """Returns the clients that `--param clients` gives, as names or as a count."""
    if "clients" not in work.params or "clients" in deployment.apps:
        return []
    given, meta = work.params.pop("clients"), deployment.meta
    words = map(str, given) if isinstance(given, list) else str(given).split(",")
    clients = list(dict.fromkeys(word.strip() for word in words))
    if len(clients) == 1 and clients[0].isdecimal() and len(clients[0]) < 10:
        known = dict.fromkeys([*meta.mandatory_clients, *(deployment.clients or _named_clients(deployment))])
        clients = _filled_up(list(known)[: int(clients[0])], int(clients[0]))
    for name in clients:
        if name == SERVER or not is_site_name(name):
            raise InvalidInput(f"--param clients: expected a count, or names such as a,b, not {quote(name)}")
        if deployment.apps.keys().isdisjoint((name, ALL)):
            raise InvalidInput(f"--param clients: deploy_map has no app for {name}")
    if len(clients) < (least := meta.min_clients or 1):
        work.refuse(("min_clients",), f"is {least}, but --param clients gives {len(clients)}")
    if missing := set(meta.mandatory_clients).difference(clients):
        work.refuse(("mandatory_clients",), f"--param clients leaves out {min(missing)}")
    return clients


def _filled_up(named: list[str], total: int) -> list[str]:
    clients, numbers = dict.fromkeys(named), count(1)
    while len(clients) < min(total, _MAX_CLIENTS + 1):
        clients[f"site-{next(numbers)}"] = None
    return list(clients)


def _warn_of_unused_needs(work: Translation, deployment: Deployment, clients: list[str]) -> None:
    for site in sorted(set(sites_with_needs(deployment.meta)).difference([SERVER, *clients])):
        key = "resource_spec" if site in deployment.meta.resource_spec else "launcher_spec"
        work.warn((key, site), "is not among the job's sites, so it is left out")
