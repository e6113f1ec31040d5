"""Several real servers that have joined each other, and share a project."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import rota
from tests.conftest import MACHINE
from tests.support.people import call
from tests.support.servers import free_port
from tests.support.site import Site, finished, reaches
from tests.support.waiting import eventually

PROJECT = "study"


def named(site, name, listen=None):
    site.name, site.listen = name, listen
    call(site, "PUT", "/site", {"name": name, "domain": f"{name}.example.org", "listen": listen})
    return site


def new_site(folder, name, *, listens=False, **settings):
    (folder / name).mkdir()
    site = Site(folder / name, {"local": MACHINE} | settings, shared=folder / "shared")
    return named(site, name, f"127.0.0.1:{free_port()}" if listens else None)


def invitation(host, **terms):
    return call(host, "POST", "/site/invitations", terms)["invitation"]


def peer_of(site, name):
    return next((peer for peer in call(site, "GET", "/peers") if peer["name"] == name), {})


def linked(one, other):
    for site, peer in ((one, other), (other, one)):
        eventually(lambda: peer_of(site, peer.name).get("state") == "linked", f"a link to {peer.name}")  # noqa: B023


def pair(host, guest):
    call(guest, "POST", "/peers", {"invitation": invitation(host, site=guest.name)})
    linked(host, guest)


def project_of(site, name=PROJECT):
    return next((each for each in call(site, "GET", "/projects") if each["name"] == name), None)


def found(host, *guests, name=PROJECT, grants=True):
    """A project that all of them have joined."""
    call(host, "POST", f"/projects/{name}", {"add_sites": [guest.name for guest in guests]})
    for guest in guests:
        eventually(lambda: project_of(guest, name), "the invitation to the project")  # noqa: B023
        call(guest, "POST", f"/projects/{name}/join", {})
    for site in (host, *guests):
        if grants and site.settings.get("backend") != "kubernetes":
            # Tests and their tasks meet there.
            call(
                site,
                "PATCH",
                f"/projects/{name}",
                {"add_write": [str(each.shared) for each in (host, *guests)]},
            )
        eventually(lambda: all(each["is_linked"] for each in project_of(site, name)["sites"]), "every link")  # noqa: B023


def bind(site, name, value, access="private", project=PROJECT, **bounds):
    given = {"value": value, "access": access, "bounds": bounds}
    call(site, "PUT", f"/projects/{project}/variables/{name}", given)


def variables_of(site, other, project=PROJECT):
    """The values of `other`, as `site` knows them."""
    (theirs,) = (each for each in project_of(site, project)["sites"] if each["name"] == other.name)
    return {name: each["value"] for name, each in theirs["variables"].items()}


def part_at(site, job):
    def look():
        with suppress(rota.NotFound):
            return site.client.job(job.id)

    return eventually(look, f"{job} to reach {site.name}")


def approve(job, *sites, **options):
    for site in sites:
        reaches(part_at(site, job), "review").approve(**options)
    return job


def agreed(job, sites, state="succeeded"):
    """The job's details at each site, once it has ended there in `state`."""
    return [finished(part_at(site, job), state) for site in sites]


def seen_from(site, job):
    """Each site's state and code."""
    return {each["name"]: (each["state"], each["code"]) for each in part_at(site, job).info()["sites"]}


def recorded(site, peer, action):
    return call(site, "GET", f"/site/record?action={action}&peer={peer.name}")["entries"]


def refusals(site):
    """Newest first."""
    return [each["detail"] for each in call(site, "GET", "/site/record?action=refused")["entries"]]


class Sites(tuple):
    """The first listens and hosts the project. The others only dial out."""

    def __new__(cls, folder, *names, **settings):
        with ThreadPoolExecutor() as pool:
            made = [
                pool.submit(new_site, folder, name, listens=name == names[0], **settings) for name in names
            ]
            sites = super().__new__(cls, (each.result() for each in made))
        try:
            for site in sites:
                site.job_defaults = {"project": PROJECT, "grace": 2}
            for guest in sites[1:]:
                pair(sites[0], guest)
            found(*sites)
        except BaseException:
            sites.close()
            raise
        return sites

    def drain(self):
        for site in self:
            site.drain()

    def close(self):
        with ExitStack() as stack:
            for site in self:
                stack.callback(site.close)
