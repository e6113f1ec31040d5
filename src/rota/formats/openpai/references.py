"""Fills in references such as `<% $parameters.x %>` as text, except secrets, which become variables."""

import re
from collections.abc import Mapping
from typing import Any

from rota.formats.openpai.roles import in_a_variable
from rota.formats.translation import Translation, verbatim
from rota.spec.fields import MAX_VALUE_BYTES, parse_text
from rota.spec.references.shell import ShellVariables
from rota.spec.references.syntax import OPENING
from rota.spec.yaml.document import KeyPath
from rota.spec.yaml.scalars import as_text, typed
from rota.text import quote

_REFERENCE = re.compile(r"<%\s*+\$([^%<>]{1,256})%>")
_STEP = re.compile(r"[^.\[\]\s]+")
_HIDDEN_OPENING = "$\0{{"
_MAX_EXPANDED_CHARS = 20 * MAX_VALUE_BYTES
_MAX_SECRETS = 1000
_TOO_LONG = "is too long for a process once its references are filled in"


class _SecretVariables(ShellVariables):
    def variable_for(self, reference: str) -> str:
        self.values[reference] = "0"
        return reference


class References:
    def __init__(self, work: Translation, job_name: str, parameters: Mapping[str, Any], secrets: Any) -> None:
        self._work, self._parameters, self._secrets = work, dict(parameters), secrets
        # OpenPAI's secrets belong to one job, and Rota's to a user.
        self._prefix = f"PAI_SECRET_{in_a_variable(job_name)[:100]}_"
        self._names: dict[tuple[str, ...], str] = {}
        self._expanded = 0
        self.in_scripts: dict[str, None] = {}
        """Tasks need these stored secrets as variables."""

    def text(self, text: str, path: KeyPath, selected: Mapping[str, Any] | None = None) -> str:
        """Fills in every reference except secrets. `selected` holds a role's data, script and output."""
        roots, size = {"parameters": self._parameters, **(selected or {})}, len(text)

        def replace(match: re.Match[str]) -> str:
            nonlocal size
            steps = _STEP.findall(match[1])
            if steps[:1] == ["secrets"]:
                return match[0]
            if (value := self._look_up(roots, steps, path)) is None:
                self._work.warn(path, f"{quote(match[0])} stands for no value, so it stays as text")
                return match[0]
            if (size := size + len(value)) > MAX_VALUE_BYTES:
                self._work.refuse(path, _TOO_LONG)
            return value

        self._spend(size + 1, path)
        return _REFERENCE.sub(replace, text)

    def script(self, script: str, path: KeyPath) -> str:
        """Turns a result of `text` into a native command, with a variable for each secret."""

        def replace(match: re.Match[str]) -> str:
            if (name := self._secret_in(match, path)) is None:
                return match[0]
            self.in_scripts[name] = None
            return f"${{{{ {name} }}}}"

        marked = _REFERENCE.sub(replace, script.replace(OPENING, _HIDDEN_OPENING))
        try:
            return verbatim(_SecretVariables({}).rewrite(marked).replace(_HIDDEN_OPENING, OPENING))
        except ValueError as error:
            self._work.refuse(path, str(error))

    def as_secret(self, text: str, path: KeyPath) -> str:
        """Returns the stored secret for a password, which is written out or refers to a secret."""
        match = _REFERENCE.fullmatch(text.strip())
        if name := match and self._secret_in(match, path):
            return name
        name = self._name_for(("", "registry_password"))
        self._store(name, self.revealed(text, path), path)
        return name

    def revealed(self, text: str, path: KeyPath) -> str:
        def replace(match: re.Match[str]) -> str:
            if (steps := _STEP.findall(match[1]))[:1] != ["secrets"]:
                return match[0]
            if (value := self._look_up(self._secrets, steps[1:], path)) is None:
                self._work.refuse(path, f"{quote(match[0])} has no value under `secrets`; write it out")
            self._name_for(tuple(steps[1:]))
            return value

        return _REFERENCE.sub(replace, text[:MAX_VALUE_BYTES], count=8)

    def warn_of_unused_secrets(self) -> None:
        used = {steps[0] for steps in self._names if steps}
        for key in self._secrets if isinstance(self._secrets, dict) else ():
            if key not in used:
                self._work.warn(("secrets", key), "nothing in the job refers to it, so it is not stored")

    def _spend(self, characters: int, path: KeyPath) -> None:
        self._expanded += characters
        if self._expanded > _MAX_EXPANDED_CHARS:
            self._work.refuse(path, _TOO_LONG)

    def _look_up(self, value: Any, steps: list[str], path: KeyPath) -> str | None:
        for step in steps:
            if isinstance(value, list):
                value = value[int(step)] if step.isdecimal() and int(step) < len(value) else None
            else:
                value = value.get(step) if isinstance(value, dict) else None
        items = value if isinstance(value, list) else [value]
        self._spend(len(str(items)), path)
        if any(isinstance(item, dict | list) or typed(item) is None for item in items):
            return None
        return ",".join(as_text(typed(item) if isinstance(typed(item), bool) else item) for item in items)

    def _secret_in(self, match: re.Match[str], path: KeyPath) -> str | None:
        root, *steps = _STEP.findall(match[1]) or [""]
        if root != "secrets":
            return None
        name = self._name_for(tuple(steps))
        if (value := self._look_up(self._secrets, steps, path)) is None:
            advice = f"before you run it, store one with `rota secret set {name}`"
            self._work.warn(path, f"{quote(match[0])} has no value in the file; {advice}")
        else:
            self._store(name, value, ("secrets", *steps))
        return name

    def _name_for(self, steps: tuple[str, ...]) -> str:
        if steps not in self._names:
            if len(self._names) == _MAX_SECRETS:
                self._work.refuse((), f"refers to more than {_MAX_SECRETS:,} secrets")
            name = self._prefix + in_a_variable("_".join(filter(None, steps)))[:100]
            self._names[steps] = name if name not in self._names.values() else f"{name}_{len(self._names)}"
        return self._names[steps]

    def _store(self, name: str, value: str, path: KeyPath) -> None:
        try:
            value = parse_text(value)
        except ValueError as error:
            self._work.refuse(path, str(error))
        if self._work.secrets.setdefault(name, value) != value:
            self._work.refuse(path, "differs from another image's, and a job signs in to one registry")
