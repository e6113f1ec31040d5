from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field

from rota.formats.translation import Count, Fields, Positive, Tasks
from rota.spec.fields import Cpu, Text, in_any_case, matching, whole_number

RUNTIME_PLUGIN = "com.microsoft.pai.runtimeplugin"

_Kind = Literal["dockerimage", "data", "script", "output"]
_Policy = Literal["fail", "ignore"]
_PriorityClass = Literal["crit", "prod", "test", "oppo"]
_Identifier = Annotated[str, matching(r"[A-Za-z0-9_-]+", "a name of letters, digits, _ and -")]
_Completion = Annotated[int, whole_number(-1, 10**6)]
Policy = Annotated[_Policy, in_any_case(_Policy)]


class Auth(Fields):
    username: Text = ""
    password: Text = ""
    registryuri: Text = ""


def _parse_auth(value: object) -> object:
    """Refuses text without quoting it, since it may hold the password."""
    if isinstance(value, str) and value:
        raise ValueError("expected a mapping of `username`, `password` and `registryuri`, not text")
    return value or {}


class Prerequisite(Fields):
    name: Text
    type: Annotated[_Kind, in_any_case(_Kind)]
    plugin: Text = ""
    failurePolicy: Policy = "fail"
    require: list[Text] = Field(default_factory=list)

    model_config = ConfigDict(extra="ignore")
    """A prerequisite's other keys are values for references, or its plugin's parameters."""


class Image(Fields):
    uri: Text
    auth: Annotated[Auth, BeforeValidator(_parse_auth)] = Auth()

    model_config = ConfigDict(extra="ignore")


class Completion(Fields):
    minFailedInstances: _Completion = 0
    minSucceededInstances: _Completion = 0


class Resources(Fields):
    cpu: Cpu
    memoryMB: Positive
    gpu: Count
    ports: dict[_Identifier, Count] = Field(default_factory=dict)


class ContainerOptions(Fields):
    shmMB: Count = 512
    infiniband: bool = False


class Role(Fields):
    dockerImage: Text
    commands: Annotated[list[Text], Field(min_length=1)]
    resourcePerInstance: Resources
    instances: Tasks = 1
    completion: Completion = Completion()
    taskRetryCount: Annotated[int, whole_number(-2, 10**6)] = 0
    data: Text = ""
    script: Text = ""
    output: Text = ""
    prerequisites: list[Text] = Field(default_factory=list)
    extraContainerOptions: ContainerOptions = ContainerOptions()


class Around(Fields):
    preCommands: list[Text] = Field(default_factory=list)
    postCommands: list[Text] = Field(default_factory=list)


class Deployment(Fields):
    name: Text
    taskRoles: dict[str, Around]


class Defaults(Fields):
    virtualCluster: Text = ""
    deployment: Text = ""


class Storage(Fields):
    name: Text
    mountPath: Text = ""


class HivedRole(Fields):
    skuType: Text = ""
    gpuType: Text = ""
    """`gpuType` is the older name of `skuType`."""
    skuNum: Count = 0
    pinnedCellId: Text = ""
    affinityGroupName: Text = ""


class Hived(Fields):
    jobPriorityClass: Annotated[_PriorityClass, in_any_case(_PriorityClass)] = "test"
    taskRoles: dict[str, HivedRole] = Field(default_factory=dict)


class Plugin(Fields):
    plugin: Text
    parameters: dict[str, Any] = Field(default_factory=dict)
    failurePolicy: Policy = "fail"
    taskroles: list[Text] | None = None


class Extras(Fields):
    gangAllocation: bool = True
    storages: list[Storage] = Field(default_factory=list)
    hivedScheduler: Hived | None = None
    plugins: list[Plugin] = Field(default_factory=list, alias=RUNTIME_PLUGIN)


class Job(Fields):
    protocolVersion: Annotated[Text, AfterValidator(matching("2", "2").func)]
    name: Text
    type: Annotated[Literal["job"], in_any_case(Literal["job"])]
    taskRoles: Annotated[dict[_Identifier, Role], Field(min_length=1)]
    version: Text = ""
    contributor: Text = ""
    description: Text = ""
    prerequisites: list[Prerequisite] = Field(default_factory=list)
    parameters: dict[str, Any] = Field(default_factory=dict)
    secrets: Any = None
    """The secrets are a mapping, or the asterisks that OpenPAI shows in its place."""
    jobRetryCount: Annotated[int, whole_number(-2, 10**6)] = 0
    deployments: list[Deployment] = Field(default_factory=list)
    defaults: Defaults = Defaults()
    extras: Extras = Extras()

    model_config = ConfigDict(extra="forbid")
