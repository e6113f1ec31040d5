"""Adds the code and the sources to a submission's offers, once all its jobs are known."""

import hashlib
import re
from codecs import BOM_UTF8
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from pathlib import PurePosixPath
from posixpath import normpath

from rota.control.jobs import privacy
from rota.errors import InvalidInput, TooLarge
from rota.lifecycle.federated.messages import federation_of
from rota.lifecycle.model import Job
from rota.snapshot.tree import Entry, digest_of
from rota.spec import sites
from rota.spec.models import NativeSpec
from rota.spec.workflows import ancestors, in_order, job_references, sources_of
from rota.store.federation.outbox import MAX_BODY_BYTES
from rota.store.files.trees import TreeStore
from rota.text import format_bytes


def complete(trees: TreeStore, jobs: Mapping[str, Job], source: str, workflow: str | None) -> list[str]:
    """Completes the jobs' offers, and returns any warning. `source` is the text of the job file."""
    staying: set[str] = set()
    text = source.encode()
    # The job file often lies in the code's folder, and it holds every site's side.
    withheld = [hashlib.sha256(each).hexdigest() for each in (text, BOM_UTF8 + text)]
    asked_for = _params_of_earlier_jobs(jobs)
    for depth, name in enumerate(in_order({name: job.spec for name, job in jobs.items()})):
        job = jobs[name]
        if job.is_final:
            job.federation_spec = job.federation_status = None
        if job.federation_spec:
            hidden = sorted({*withheld, *job.federation_spec.withheld})
            update = {"withheld": hidden, "depth": depth}
            job.federation_spec = federation = job.federation_spec.model_copy(update=update)
            entries, whole = trees.entries(job.code) if job.code else [], job.whole_spec
            offers, private = {}, privacy.private_paths(trees, entries)
            for site, offer in federation.offers.items():
                part = sites.for_a_peer(whole, federation.terms.roles_at(site))
                code = None
                if part.code_paths and not offer.template:
                    code = digest_of(entries_for(job, site, entries, private))
                    staying |= private.intersection(each.path for each in entries_for(job, site, entries, ()))
                sources = _sources(job, part, site, jobs)
                wanted = () if offer.template else asked_for[name, site]
                params = offer.spec["params"] | {key: whole.params[key] for key in sorted(wanted)}
                spec = offer.spec | {"params": params}
                contents = {"spec": spec, "code": code, "workflow": workflow, "sources": sources}
                offers[site] = offer.model_copy(update=contents)
                if len(offers[site].model_dump_json().encode()) > MAX_BODY_BYTES:
                    limit = format_bytes(MAX_BODY_BYTES)
                    raise TooLarge(f"the part of {job.name} for {site} is above {limit}")
            if job.spec.roles:
                _sources(job, job.spec, federation.here, jobs)
            job.federation_spec = federation.model_copy(update={"offers": offers})
    if not staying:
        return []
    warning = f"private files stay at this site, so tasks at the others run without {privacy.listed(staying)}"
    return [f"{warning}; each site can give its own values with `secrets`"]


def hold_back(jobs: Mapping[str, Job]) -> None:
    """Delays the offers of jobs that follow one which may never be offered, as when it needs a review here.

    A site must hear of a job's sources before it hears of the job.
    """
    unsure = {name for name, job in jobs.items() if job.approval or job.state == "skipped"}
    federated = [(job, job.federation_spec) for job in jobs.values() if job.federation_spec]
    for job, federation in sorted(federated, key=lambda each: each[1].depth):
        sources = (name for offer in federation.offers.values() for name in offer.sources)
        if not unsure.isdisjoint([*job.spec.needs, *sources]):
            unsure.add(job.name)
            job.federation_spec = federation.model_copy(update={"is_offered_late": True})


def entries_for(job: Job, site: str, entries: list[Entry], private: Collection[str]) -> list[Entry]:
    """Returns what that site gets of the job's code. `private` holds the paths that stay here."""
    federation, _ = federation_of(job)
    has_folders = any("code" in role for role in federation.whole["roles"].values())
    roles = federation.terms.roles_at(site)
    kept = [each for each in entries if each.content not in federation.withheld and each.path not in private]
    if not has_folders:
        return kept
    of_others = tuple(_folders_of_other_roles(job.whole_spec, federation.code_origins, roles))
    kept = [entry for entry in kept if not f"{entry.path}/".startswith(of_others)]
    in_own_folders = [each for each in kept if each.path.partition("/")[0] in roles and "/" in each.path]
    return [Entry(role, "folder") for role in roles] + in_own_folders


def _folders_of_other_roles(
    whole: NativeSpec, origins: Mapping[str, str], roles: Collection[str]
) -> Iterator[str]:
    """Yields where the code of roles that a site does not run lies within the job's `code`, which it gets."""
    if whole.code is None:
        return
    folders = {path: PurePosixPath(normpath(origins.get(path, path))) for path in whole.code_paths}
    outer = folders[whole.code]
    own = {name: folders[role.code] for name, role in whole.roles.items() if role.code}
    for folder in set(own.values()).difference(own.get(name, outer) for name in roles):
        if folder.is_relative_to(outer):
            yield from (f"{name}/{folder.relative_to(outer)}/" for name in roles if name not in own)


def _params_of_earlier_jobs(jobs: Mapping[str, Job]) -> dict[tuple[str, str], set[str]]:
    """Returns, by job and site, the params that a later job there refers to."""
    found = defaultdict[tuple[str, str], set[str]](set)
    for job in jobs.values():
        if job.federation_spec and len(jobs) > 1:
            whole = job.whole_spec
            for site in job.federation_spec.offers:
                part = sites.for_a_peer(whole, job.federation_spec.terms.roles_at(site))
                for match in job_references(part):
                    if match[2].startswith("params."):
                        found[match[1], site].add(match[2].removeprefix("params."))
    return found


def _sources(job: Job, part: NativeSpec, site: str, jobs: Mapping[str, Job]) -> dict[str, str]:
    """Returns the ids of the job's sources at a site. A job's results stay at the sites where it ran."""
    here, found = federation_of(job)[0].here, {}
    names = sources_of(part)
    if site != here and job.spec.object and job.spec.object.template:
        # What that site's own object refers to is not known here.
        names = sorted(ancestors(job.name, lambda name: jobs[name].spec.needs))
    for name in names:
        source = jobs[name]
        federation = source.federation_spec
        ran_at = federation.terms.sites if federation else source.status.ran_at or [here]
        if site in ran_at or source.state == "skipped":
            found[name] = source.status.ran_as or source.id
    for match in job_references(part):
        if match[1] not in found and not (site == here and re.match("id|state|params", match[2])):
            problem = f"jobs.{job.name}: refers to {match[0]} at {site}, where {match[1]} does not run"
            raise InvalidInput(f"{problem}; what a job leaves stays at its own sites")
    return found
