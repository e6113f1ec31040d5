import json
import re
from contextlib import suppress
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from rota.formats.translation import Fields
from rota.spec.fields import Cpu, Line, Size, Text, in_any_case, parse_text, whole_number
from rota.spec.models import MAX_PORTS, MAX_TASKS
from rota.spec.units import describe

_Kind = Literal["RegularJob", "PSDistJob", "MPIDistJob", "InferenceJob"]
_MANY = 1_000_000
_Whole = Annotated[int, whole_number(-(10**15), 10**15)]
_Tasks = Annotated[int, whole_number(0, MAX_TASKS)]


def _unpack(value: object) -> object:
    """Decodes a list or a mapping that a script sent as JSON in a string."""
    if isinstance(value, str):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
        # The text may hold a password, which no message may repeat.
        raise ValueError("is text, but not JSON; write a list or a mapping")
    return value


def _parse_ports(value: object) -> object:
    if isinstance(value, bool):
        return [value] if value else []
    if isinstance(value, str):
        return re.findall(r"""[^\s,;\[\]"']+""", value)
    return value if isinstance(value, list) else [value]


def _parse_folder(value: object) -> str:
    path = parse_text(value).strip().replace("\\", "/")
    if ".." in path or path.startswith("/"):
        raise ValueError(f"expected a folder with no `..` and no / in front, not {describe(value)}")
    return path


def _none_if_zero(value: object) -> object:
    return None if str(value) in ("0", "0.0") else value


_Packed = BeforeValidator(_unpack)
_Optional = BeforeValidator(_none_if_zero)
_Word = Annotated[Text, AfterValidator(str.strip)]
_Folder = Annotated[str, BeforeValidator(_parse_folder)]
_Ports = Annotated[
    list[Annotated[int, whole_number(1, 65535)]], Field(max_length=MAX_PORTS), BeforeValidator(_parse_ports)
]


class _Form(Fields):
    """A portal's form sends a blank input as "", and AngularJS adds `$$hashKey` to its tables' rows."""

    @model_validator(mode="before")
    @classmethod
    def _drop_blanks(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        return {
            key: value
            for key, value in given.items()
            if key != "$$hashKey" and not (isinstance(value, str) and key != "value" and not value.strip())
        }


class Variable(_Form):
    name: _Word = ""
    value: Text = ""


class MountPoint(_Form):
    name: Any = None
    description: Any = None
    enabled: bool = True
    containerPath: _Word = ""
    mountPath: _Word = ""
    hostPath: _Word = ""
    mountType: Any = None
    server: _Word = ""
    path: _Word = ""
    subPath: _Word = ""
    readOnly: bool = False


class Blobfuse(_Form):
    name: Any = None
    enabled: bool = True
    accountName: _Word = ""
    accountKey: _Word = ""
    containerName: _Word = ""
    mountPath: _Word = ""
    mountOptions: _Word = ""


class ImagePull(_Form):
    enabled: bool = True
    registry: _Word = ""
    username: _Word = ""
    password: Text = ""


class Plugins(_Form):
    blobfuse: Annotated[list[Annotated[Blobfuse, _Packed]], _Packed] = Field(default_factory=list)
    imagePull: Annotated[list[Annotated[ImagePull, _Packed]], _Packed] = Field(default_factory=list)


class Params(_Form):
    jobName: _Word = ""
    desc: _Word = ""
    jobType: Line = "training"
    jobtrainingtype: Annotated[_Kind, in_any_case(_Kind)] | None = None
    vcName: _Word = ""
    team: _Word = ""
    image: _Word = ""
    cmd: Text = ""
    jobPriority: _Whole = 100
    preemptionAllowed: bool = False
    maxTimeSec: Annotated[_Whole | None, _Optional] = None

    numps: _Tasks = 1
    numpsworker: _Tasks = 0
    nummpiworker: _Tasks = 0
    resourcegpu: Annotated[int, whole_number(0, _MANY)] = 0
    cpurequest: Annotated[Cpu | None, _Optional] = None
    cpulimit: Annotated[Cpu | None, _Optional] = None
    memoryrequest: Annotated[Size | None, _Optional] = None
    memorylimit: Annotated[Size | None, _Optional] = None
    gpuType: _Word = ""
    gpuStr: _Word = ""
    sku: _Word = ""
    nodeSelector: Annotated[dict[str, Text], _Packed] = Field(default_factory=dict)
    hostNetwork: bool = False
    isPrivileged: bool = False
    hostIPC: bool = False
    dnsPolicy: _Word = ""

    workPath: _Folder = ""
    dataPath: _Folder = ""
    jobPath: _Folder = ""
    enableworkpath: bool = True
    enabledatapath: bool = True
    enablejobpath: bool = True
    mountpoints: Annotated[list[MountPoint], _Packed] = Field(default_factory=list)
    plugins: Annotated[Plugins, _Packed] = Plugins()

    env: Annotated[list[Variable], _Packed] = Field(default_factory=list)
    envs: Annotated[list[Variable], _Packed] = Field(default_factory=list)
    hyperparametername: _Word = ""
    hyperparameterstartvalue: _Whole | None = None
    hyperparameterendvalue: _Whole | None = None
    hyperparameterstep: _Whole | None = None

    is_interactive: bool = False
    interactivePort: _Ports = Field(default_factory=list)
    interactivePorts: _Ports = Field(default_factory=list)
    inference_port: _Ports = Field(default_factory=list)
    ssh: bool = False
    ipython: bool = False
    tensorboard: bool = False
    do_log: bool = True
    logDir: _Word = ""

    jobId: _Word = ""
    familyToken: _Word = ""
    isParent: bool = True
    userName: _Word = ""
    userId: _Word = ""
    containerUserId: _Word = ""
    runningasroot: bool = False

    @property
    def is_distributed(self) -> bool:
        return self.jobtrainingtype in ("PSDistJob", "MPIDistJob")

    @property
    def is_inference(self) -> bool:
        return self.jobtrainingtype == "InferenceJob"

    @property
    def has_npus(self) -> bool:
        return bool(self.resourcegpu) and "npu" in f"{self.gpuType} {self.gpuStr}".lower()

    @property
    def devices_per_worker(self) -> int:
        return min(self.resourcegpu, 1) if self.is_inference else self.resourcegpu

    @property
    def workers(self) -> int:
        return self.numpsworker or self.nummpiworker
