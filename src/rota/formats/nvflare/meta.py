import re
from collections import Counter
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator

from rota.formats.folders import EXTENSIONS, Folder
from rota.formats.translation import Translation
from rota.spec.cluster import parse_one_or_more
from rota.spec.fields import Line, matching, whole_number
from rota.spec.units import describe
from rota.spec.yaml.problems import validate
from rota.spec.yaml.scalars import typed
from rota.text import plural, quote, suggest

SERVER, ALL = "server", "@ALL"
LAUNCHERS = ("process", "docker", "k8s", "slurm")
_LISTS = (["sites"], ["targets"])
SITE_NAME = r"[A-Za-z0-9_-]{1,255}"


def _parse_sites(value: object) -> object:
    """Flattens a list in which each entry is a site's name, or a mapping with a list of names."""
    found: list[object] = []
    for entry in value if isinstance(value, list) else [value]:
        if not isinstance(entry, dict):
            found.append(entry)
        elif list(entry) in _LISTS and isinstance(sites := next(iter(entry.values())), list):
            found += sites
        else:
            raise ValueError(f"expected a list under `sites` or `targets` alone, not {describe(entry)}")
    return [ALL if str(each).upper() == ALL else str(each) if type(each) is int else each for each in found]


_Name = matching(r"[A-Za-z0-9][A-Za-z0-9._-]{0,254}", "a name of letters, digits and the characters . _ -")
_Site = Annotated[str, matching(f"{ALL}|{SITE_NAME}", f"{ALL}, or a site's name of letters, digits, _ and -")]
_Options = Annotated[dict[str, Any], BeforeValidator(lambda value: value or {})]


class Meta(BaseModel):
    name: Line | None = None
    job_id: Annotated[str, _Name] | None = None
    deploy_map: dict[Annotated[str, _Name], Annotated[list[_Site], BeforeValidator(_parse_sites)]]
    min_clients: Annotated[int, whole_number(1, 1_000_000)] | None = None
    mandatory_clients: Annotated[list[_Site], BeforeValidator(parse_one_or_more)] = []
    resource_spec: dict[str, _Options] = {}
    launcher_spec: dict[str, dict[str, dict[str, Any]]] = {}


@dataclass
class Deployment:
    meta: Meta
    whole: dict[str, Any]
    apps: dict[str, str]
    """Maps each site to its app. The key `@ALL` stands for every client."""

    @property
    def clients(self) -> list[str]:
        return [site for site in self.apps if site not in (SERVER, ALL)]


def read_meta(work: Translation) -> Deployment:
    whole = typed(work.source.value)
    if not isinstance(whole, dict):
        work.refuse((), f"expected a mapping with a `deploy_map`, not {describe(whole)}")
    given = {key: value for key, value in whole.items() if value not in (None, "", [], {})}
    if "deploy_map" in whole and "deploy_map" not in given:
        work.refuse(("deploy_map",), f'is empty; name an app and its sites, as in {{"app": ["{ALL}"]}}')
    meta = validate(Meta, work.source.part((), given))
    deployment = Deployment(meta, whole, _apps_by_site(work, meta))
    if ALL not in deployment.apps:
        _check_clients(work, meta, deployment.clients)
    if ALL in meta.mandatory_clients:
        work.refuse(("mandatory_clients",), f"takes clients' names, not {ALL}")
    for site, launchers in meta.launcher_spec.items():
        for name in (each for each in launchers if each not in LAUNCHERS):
            advice = suggest(name, LAUNCHERS, "launchers")
            work.refuse(("launcher_spec", site, name), f"unknown launcher; {advice}")
    if work.folder:
        _check_apps(work, meta, work.folder)
    return deployment


def _apps_by_site(work: Translation, meta: Meta) -> dict[str, str]:
    pairs = [(site, app) for app, sites in meta.deploy_map.items() for site in sites]
    apps, path = dict(pairs), ("deploy_map",)
    if not pairs:
        work.refuse(path, "names no site, so nothing would be deployed")
    if ALL in apps:
        if len(pairs) > 1:
            work.refuse(path, f"{ALL} stands for the server and every client, so it can name no other site")
        return {SERVER: apps[ALL]} | apps
    if SERVER not in apps:
        work.refuse(path, f"deploys no app to `{SERVER}`")
    ((site, count),) = Counter(site for site, _ in pairs).most_common(1)
    if count > 1:
        named = quote(", ".join(app for each, app in pairs if each == site))[1:-1]
        work.refuse(path, f"has a duplicate site: {site} is listed under {named}; a site runs one app")
    return apps


def _check_clients(work: Translation, meta: Meta, clients: list[str]) -> None:
    if not clients:
        work.refuse(("deploy_map",), "deploys no app to a client")
    if len(clients) < (meta.min_clients or 0):
        named = plural(len(clients), "client")
        work.refuse(("min_clients",), f"is {meta.min_clients}, but deploy_map names only {named}")
    if missing := set(meta.mandatory_clients).difference(clients):
        work.refuse(("mandatory_clients",), f"{min(missing)} is not a client in deploy_map")


def _check_apps(work: Translation, meta: Meta, folder: Folder) -> None:
    paths = set(folder.paths)
    configured = {path.rpartition("/config/")[0] for path in paths} - {""}
    for app, sites in meta.deploy_map.items():
        where = folder.path_of(app)
        sides = {SERVER if site == SERVER else "client" for site in sites}
        sides |= {SERVER} if ALL in sites else set()
        if sides and where not in configured:
            work.refuse(("deploy_map", app), f"there is no app {app}: {where}/config is missing or empty")
        for side in sorted(sides):
            if paths.isdisjoint(f"{where}/config/config_fed_{side}{extension}" for extension in EXTENSIONS):
                wanted = f"{where}/config/config_fed_{side}.json, .conf or .yml"
                work.refuse(("deploy_map", app), f"goes to a {side}, but there is no {wanted}")


def is_site_name(name: str) -> bool:
    return bool(re.fullmatch(SITE_NAME, name))
