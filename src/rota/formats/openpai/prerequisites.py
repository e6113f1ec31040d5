from collections.abc import Iterator
from typing import Any, NamedTuple

from rota.formats.openpai.references import References
from rota.formats.openpai.v2_fields import Image, Job, Prerequisite, Role
from rota.formats.translation import Translation
from rota.spec.yaml.document import KeyPath
from rota.text import quote, suggest

_DESCRIPTIVE = ("protocolVersion", "version", "contributor", "description", "uri")


class Entry(NamedTuple):
    fields: Prerequisite
    written: dict[str, Any]
    path: KeyPath

    @property
    def parameters(self) -> dict[str, Any]:
        own = (*Prerequisite.model_fields, *_DESCRIPTIVE)
        return {key: value for key, value in self.written.items() if key not in own}


class Prerequisites:
    def __init__(self, work: Translation, job: Job, references: References) -> None:
        self._work, self._references = work, references
        self._entries: dict[str, dict[str, Entry]] = {}
        for position, fields in enumerate(job.prerequisites):
            entry = Entry(fields, work.source.value["prerequisites"][position], ("prerequisites", position))
            for kind in (fields.type, "prerequisite"):
                named = self._entries.setdefault(kind, {})
                if kind == fields.type and fields.name in named:
                    work.refuse(entry.path, f"another {kind} is named {quote(fields.name)}; rename one")
                named[fields.name] = entry

    def selected(self, role: Role, path: KeyPath) -> dict[str, Any]:
        """Returns the values that `$data`, `$script` and `$output` stand for."""
        names = {kind: getattr(role, kind) for kind in ("data", "script", "output")}
        found = {kind: self._find(kind, name, (*path, kind)) for kind, name in names.items() if name}
        return {kind: entry.written for kind, entry in found.items() if entry}

    def required(self, role: Role, path: KeyPath) -> Iterator[Entry]:
        """Yields each of the role's prerequisites once, after those that it requires."""
        seen: set[str] = set()
        todo: list[Entry | tuple[str, KeyPath]] = [(name, path) for name in reversed(role.prerequisites)]
        while todo:
            if isinstance(step := todo.pop(), Entry):
                yield step
            elif step[0] not in seen and (entry := self._find("prerequisite", *step)):
                seen.add(step[0])
                todo += [entry, *((name, entry.path) for name in reversed(entry.fields.require))]

    def image_of(self, role: Role, path: KeyPath) -> str:
        """Returns the role's image, and sets the job's registry login if the image has one."""
        if (entry := self._find("dockerimage", role.dockerImage, path)) is None:
            return role.dockerImage
        work, references, at = self._work, self._references, (*entry.path, "auth")
        image = work.read(Image, entry.written, entry.path)
        for key in entry.parameters.keys() - Image.model_fields.keys():
            work.warn((*entry.path, key), "is not a field of an image, so it is left out")
        if image.auth.username or image.auth.password:
            server, username, password = (
                references.text(text, at)
                for text in (image.auth.registryuri or "docker.io", image.auth.username, image.auth.password)
            )
            shown = {"server": references.revealed(server, at), "username": references.revealed(username, at)}
            if shown != {"server": server, "username": username}:
                work.warn(at, "only the password is kept secret; the registry and user name show in the job")
            registry = shown | {"secret": references.as_secret(password, (*at, "password"))}
            if work.job.get("registry", registry) != registry:
                work.refuse(at, "differs from another image's, and a job signs in to one registry")
            work.put(("registry",), registry, at)
        return references.text(image.uri, (*entry.path, "uri"))

    def _find(self, kind: str, name: str, path: KeyPath) -> Entry | None:
        named = self._entries.get(kind, {})
        if name in named:
            return named[name]
        if self._entries:
            self._work.refuse(path, f"no {kind} is named {quote(name)}; {suggest(name, named, f'{kind}s')}")
        taken = "it is taken as the image itself" if kind == "dockerimage" else "it is left out"
        self._work.warn(path, f"the file has no prerequisites, so {taken}")
        return None
