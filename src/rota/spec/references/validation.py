from collections.abc import Iterator

from rota.spec.fields import MAX_VALUE_BYTES
from rota.spec.models import JobSpec, NativeSpec, Role
from rota.spec.objects import texts_in
from rota.spec.references.shell import rewritten_size
from rota.spec.references.syntax import OPENING, REFERENCE, Scope, look_up, names_in
from rota.spec.yaml.document import KeyPath
from rota.spec.yaml.problems import Problem

_MAX_RENDERED_BYTES = 1_000_000
"""Linux gives a process 2 MiB for its arguments and variables together."""


def references_in(spec: NativeSpec) -> list[str]:
    return list(dict.fromkeys(name for _, text, _ in templates(spec) for name in REFERENCE.findall(text)))


def first_reference_problem(spec: NativeSpec, scope: Scope) -> str | None:
    """Returns the first problem with the references, for values that were not known at submission."""
    return next((problem.message for problem in reference_problems(spec, scope)), None)


def templates(spec: JobSpec | NativeSpec) -> Iterator[tuple[KeyPath, str, bool]]:
    """Yields each text that may hold references, with its path and whether a shell reads it."""
    if spec.results:
        yield ("results",), spec.results, False
    if spec.object:
        texts = texts_in(spec.object.manifest, ("object", "manifest"))
        yield from ((path, text, False) for path, text in texts if OPENING in text)
    sections: list[tuple[KeyPath, JobSpec | NativeSpec | Role]] = [((), spec)]
    sections += [(("roles", name), role) for name, role in (spec.roles or {}).items()]
    for path, section in sections:
        yield from (((*path, "env", name), value, False) for name, value in section.env.items())
        if section.setup:
            yield (*path, "setup"), section.setup, True
        if isinstance(section, NativeSpec):
            continue
        if isinstance(section.command, str):
            yield (*path, "command"), section.command, True
        elif section.command:
            yield from (((*path, "command", at), word, False) for at, word in enumerate(section.command))


def reference_problems(spec: JobSpec | NativeSpec, scope: Scope) -> Iterator[Problem]:
    sizes: dict[str, int] = {}
    total = 0
    for path, text, is_shell in templates(spec):
        try:
            size = len(text.encode())
            for name in names_in(text):
                if name not in sizes:
                    sizes[name] = len(look_up(name, scope).encode())
                    total += sizes[name] if is_shell else 0
                size += 0 if is_shell else sizes[name]
            total += size
            if size > MAX_VALUE_BYTES or total > _MAX_RENDERED_BYTES:
                raise ValueError("too long for a process once its references are filled in; use a file")
            if is_shell:
                rewritten_size(text, scope)
        except ValueError as error:
            yield Problem(path, str(error))
