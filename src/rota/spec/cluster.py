"""Defines the job file's sections that only Kubernetes acts on. Administrators' settings share some."""

import posixpath
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from rota.spec.fields import Identifier, Line, Section, Text, VariableName, in_any_case, matching, reads
from rota.text import quote

_NAME = r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_DOMAIN = r"[a-z0-9][-a-z0-9.]{0,252}"
LabelKey = Annotated[str, matching(rf"({_DOMAIN}/)?{_NAME}", "a label such as example.org/rack")]
DeviceName = Annotated[str, matching(rf"{_DOMAIN}/{_NAME}", "a resource such as amd.com/gpu")]
ObjectName = Annotated[str, matching(_DOMAIN, "a name of lower-case letters, digits, - and .")]
ImageName = Annotated[str, matching(r"[A-Za-z0-9][-\w.:/@]{0,511}", "an image such as example.org/rota:1.0")]
SecretKey = Annotated[str, matching(r"[-._A-Za-z0-9]{1,253}", "a key of letters, digits, -, _ and .")]
_label_value = matching(rf"({_NAME})?", "a label's value of up to 63 letters, digits, -, _ and .").func
LabelValue = Annotated[Text, AfterValidator(_label_value)]


def is_under(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def _plain_path(path: str) -> str:
    if ".." in path.split("/") or ":" in path:
        raise ValueError(f"{quote(path)} may hold neither `..` nor `:`; write the path out")
    return posixpath.normpath(path).replace("//", "/")


def _absolute(path: str) -> str:
    if not path.startswith("/"):
        raise ValueError(f"expected a path that starts with /, not {quote(path)}")
    return _plain_path(path)


def _relative(path: str) -> str:
    if path.startswith("/"):
        raise ValueError(f"expected a path inside the volume, with no / in front, not {quote(path)}")
    return _plain_path(path)


AbsolutePath = Annotated[Line, AfterValidator(_absolute)]
RelativePath = Annotated[Line, AfterValidator(_relative)]


_Effect = Literal["NoSchedule", "PreferNoSchedule", "NoExecute"]


class Toleration(Section):
    key: LabelKey
    value: LabelValue | None = None
    """The taint's value. By default, any."""
    effect: Annotated[_Effect, in_any_case(_Effect)] | None = None
    """The taint's effect. By default, any."""


def _parse_toleration(value: object) -> object:
    if isinstance(value, dict) and value.get("operator") in ("Exists", "Equal"):
        # People paste this from manifests. The presence of a value already implies the operator.
        return {key: item for key, item in value.items() if key != "operator"}
    if not isinstance(value, str):
        return value
    rest, _, effect = value.partition(":")
    key, _, wanted = rest.partition("=")
    return {"key": key, "value": wanted or None, "effect": effect or None}


Tolerations = list[Annotated[Toleration, reads(_parse_toleration, str | Toleration)]]


class Nfs(Section):
    server: Line
    path: AbsolutePath


class Csi(Section):
    driver: ObjectName
    attributes: dict[Line, Text] = Field(default_factory=dict)
    """The driver's volumeAttributes."""
    secret: dict[SecretKey, VariableName] = Field(default_factory=dict)
    """The driver's credentials: each key maps to the name of a stored secret."""


class VolumeSource(Section):
    claim: ObjectName | None = None
    """A PersistentVolumeClaim in the job's namespace."""
    host_path: AbsolutePath | None = None
    nfs: Nfs | None = None
    csi: Csi | None = None
    sub_path: RelativePath | None = None
    """Mounts only this folder of the volume."""
    read_only: bool = False

    @property
    def kinds(self) -> list[str]:
        return [kind for kind in ("claim", "host_path", "nfs", "csi") if getattr(self, kind)]

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if len(self.kinds) > 1:
            raise ValueError(f"has both {self.kinds[0]} and {self.kinds[1]}; keep one")
        return self


class Volume(VolumeSource):
    """A volume that an administrator has named, or one that the job defines itself."""

    name: Identifier | None = None
    """The name of an administrator's volume."""
    mount: AbsolutePath | None = None
    """The path at which tasks see the volume. A named volume has a default."""

    @model_validator(mode="after")
    def _is_named_or_own(self) -> Self:
        if bool(self.name) == bool(self.kinds):
            raise ValueError("give either `name`, or one of claim, host_path, nfs and csi")
        if self.kinds and not self.mount:
            raise ValueError("has no `mount`; say where tasks should see it")
        return self


def _parse_volume(value: object) -> object:
    return {"name": value} if isinstance(value, str) else value


Volumes = Annotated[list[Annotated[Volume, reads(_parse_volume, str | Volume)]], Field(max_length=64)]


class Registry(Section):
    server: Line
    username: Line
    secret: VariableName
    """The stored secret that holds the password."""


def parse_one_or_more(value: Any) -> Any:
    """Reads `A100|H100` and `A100, H100` as the list `[A100, H100]`."""
    return [part.strip() for part in value.replace("|", ",").split(",")] if isinstance(value, str) else value


ONE_OR_MORE = reads(parse_one_or_more, str | list[str])
