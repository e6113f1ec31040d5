"""What the offers of a submission can hold only once its code, and all its jobs, are known."""

import hashlib
import re
from codecs import BOM_UTF8
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from graphlib import TopologicalSorter
from pathlib import PurePosixPath
from posixpath import normpath

from rota.control import privacy
from rota.errors import InvalidInput, TooLarge
from rota.lifecycle.federated.letters import parts_of
from rota.lifecycle.model import Job
from rota.snapshot.tree import Entry, digest_of
from rota.spec import sites
from rota.spec.models import NativeSpec
from rota.spec.referring import references_in
from rota.spec.workflows import JOB_REFERENCE, all_before, sources_of
from rota.store.letters import MAX_LETTER_BYTES
from rota.store.trees import TreeStore
from rota.text import format_bytes


def complete(trees: TreeStore, jobs: Mapping[str, Job], source: str, workflow: str | None) -> list[str]:
    """Completes the jobs' offers, and returns any warning. `source` is the text of the job file."""
    staying: set[str] = set()
    text = source.encode()
    # The job file often lies in the code's folder, and it holds every site's side.
    withheld = [hashlib.sha256(each).hexdigest() for each in (text, BOM_UTF8 + text)]
    needs = {name: job.spec.needs for name, job in jobs.items()}
    asked_for = _params_of_earlier_jobs(jobs)
    for depth, name in enumerate(TopologicalSorter(needs).static_order()):
        job = jobs[name]
        if job.is_final:
            job.pact = job.accord = None
        if job.pact:
            hidden = sorted({*withheld, *job.pact.withheld})
            job.pact = pact = job.pact.model_copy(update={"withheld": hidden, "depth": depth})
            entries, whole = trees.entries(job.code) if job.code else [], job.whole_spec
            offers, private = {}, privacy.private_paths(trees, entries)
            for site, offer in pact.offers.items():
                part = sites.for_a_peer(whole, pact.terms.roles_at(site))
                code = None
                if part.code_paths and not offer.template:
                    code = digest_of(entries_for(job, site, entries, private))
                    staying |= private.intersection(each.path for each in entries_for(job, site, entries, ()))
                sources = _sources(job, part, site, jobs)
                wanted = () if offer.template else asked_for[name, site]
                params = offer.spec["params"] | {key: whole.params[key] for key in sorted(wanted)}
                spec = offer.spec | {"params": params}
                offers[site] = offer.model_copy(
                    update={"spec": spec, "code": code, "workflow": workflow, "sources": sources}
                )
                if len(offers[site].model_dump_json().encode()) > MAX_LETTER_BYTES:
                    raise TooLarge(
                        f"the part of {job.name} for {site} is above {format_bytes(MAX_LETTER_BYTES)}"
                    )
            if job.spec.roles:
                _sources(job, job.spec, pact.here, jobs)
            job.pact = pact.model_copy(update={"offers": offers})
    if not staying:
        return []
    return [
        f"private files stay at this site, so tasks at the others run without {privacy.listed(staying)}; "
        "each site can give its own values with `secrets`"
    ]


def hold_back(jobs: Mapping[str, Job]) -> None:
    """Once it is known which need a review here. A site must hear of a job's sources before the job."""
    unsure = {name for name, job in jobs.items() if job.approval or job.state == "skipped"}
    for job in sorted((job for job in jobs.values() if job.pact), key=lambda job: parts_of(job)[0].depth):
        pact, _ = parts_of(job)
        if not unsure.isdisjoint(
            [*job.spec.needs, *(name for o in pact.offers.values() for name in o.sources)]
        ):
            unsure.add(job.name)
            job.pact = pact.model_copy(update={"is_offered_late": True})


def entries_for(job: Job, site: str, entries: list[Entry], private: Collection[str]) -> list[Entry]:
    """Returns what that site gets of the job's code. `private` holds the paths that stay here."""
    pact, _ = parts_of(job)
    has_folders, roles = (
        any("code" in role for role in pact.whole["roles"].values()),
        pact.terms.roles_at(site),
    )
    kept = [entry for entry in entries if entry.content not in pact.withheld and entry.path not in private]
    if not has_folders:
        return kept
    of_others = tuple(_folders_of_other_roles(job.whole_spec, pact.code_origins, roles))
    kept = [entry for entry in kept if not f"{entry.path}/".startswith(of_others)]
    return [
        *(Entry(role, "folder") for role in roles),
        *(e for e in kept if e.path.partition("/")[0] in roles and "/" in e.path),
    ]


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
    """By job and site: those that a later job there refers to."""
    found = defaultdict[tuple[str, str], set[str]](set)
    for job in jobs.values():
        if job.pact and len(jobs) > 1:
            whole = job.whole_spec
            for site in job.pact.offers:
                referenced = references_in(sites.for_a_peer(whole, job.pact.terms.roles_at(site)))
                for match in filter(None, map(JOB_REFERENCE.fullmatch, referenced)):
                    if match[2].startswith("params."):
                        found[match[1], site].add(match[2].removeprefix("params."))
    return found


def _sources(job: Job, part: NativeSpec, site: str, jobs: Mapping[str, Job]) -> dict[str, str]:
    """What a job leaves stays at the site where it ran."""
    here, found = parts_of(job)[0].here, {}
    names = sources_of(part)
    if site != here and job.spec.object and job.spec.object.template:
        # What that site's own object refers to is not known here.
        names = sorted(all_before(job.name, lambda name: jobs[name].spec.needs))
    for name in names:
        source = jobs[name]
        ran_at = source.pact.terms.sites if source.pact else source.progress.get("ran_at", [here])
        if site in ran_at or source.state == "skipped":
            found[name] = source.progress.get("ran_as", source.id)
    for match in filter(None, map(JOB_REFERENCE.fullmatch, references_in(part))):
        if match[1] not in found and not (site == here and re.match("id|state|params", match[2])):
            raise InvalidInput(
                f"jobs.{job.name}: refers to {match[0]} at {site}, where {match[1]} does not run; "
                "what a job leaves stays at its own sites"
            )
    return found
