import re
from collections.abc import Iterator
from typing import Annotated, Any, NamedTuple

from pydantic import AfterValidator, BeforeValidator

from rota.spec.fields import Identifier, Section, matching, require_json
from rota.spec.quantities import quantity, requests_of
from rota.spec.yaml.document import KeyPath
from rota.spec.yaml.scalars import as_text, typed
from rota.text import quote

Manifest = dict[str, Any]
SPARK = "SparkApplication"

_CONDITIONS = "status.conditions.Succeeded == True", "status.conditions.Failed == True"
_KNOWN_RULES = {
    **dict.fromkeys(["PyTorchJob", "TFJob", "MPIJob", "XGBoostJob", "PaddleJob"], _CONDITIONS),
    "Job": ("status.conditions.Complete == True", _CONDITIONS[1]),
    "FLApp": ("status.appState == FLStateComplete", "status.appState == FLStateFailed|FLStateShutDown"),
    "FedApp": ("status.conditions.succeeded == True", "status.conditions.succeeded == False"),
    # After SUBMISSION_FAILED, its operator either tries again or goes on to FAILED.
    SPARK: ("status.applicationState.state == COMPLETED", "status.applicationState.state == FAILED"),
}
_OWN_NAME = re.compile(r"rota-\$\{\{ *job\.id *\}\}(-[a-z0-9.-]{0,200}[a-z0-9])?")
_JVM_SIZE = re.compile(r"([0-9]{1,12})([kmgt]?)b?", re.IGNORECASE)
_MIN_SPARK_OVERHEAD = 384 * 1024**2
_RULE = r"status(\.[\w-]{1,63}){1,10} *== *\S.{0,200}"

Rule = Annotated[str, matching(_RULE, "a rule such as `status.phase == Done|Finished`")]


class KubernetesObject(Section):
    manifest: Annotated[Manifest, BeforeValidator(typed), AfterValidator(require_json)]
    """The object, of a kind that the administrator allows. Its strings may contain references."""
    succeeded: Rule | None = None
    """The rule for success, such as `status.phase == Done`. Well-known kinds have a default."""
    failed: Rule | None = None
    """The rule for failure. Well-known kinds have a default."""
    template: Identifier | None = None
    """With `sites`: only this site runs the manifest, and each other site runs its template of this name."""

    @property
    def kind(self) -> str:
        return str(self.manifest.get("kind"))

    @property
    def names_itself(self) -> bool:
        """Says whether the manifest's name is kept. It must contain the job's id, which makes it unique."""
        metadata = self.manifest.get("metadata")
        return isinstance(metadata, dict) and bool(_OWN_NAME.fullmatch(str(metadata.get("name"))))

    def rules(self) -> tuple[str | None, str | None]:
        succeeded, failed = _KNOWN_RULES.get(self.kind, (None, None))
        return self.succeeded or succeeded, self.failed or failed


class Template(NamedTuple):
    role: str
    path: KeyPath
    """The pod's spec, or Spark's driver or executor, is at this path in the manifest."""
    replicas: int
    requests: dict[str, int]


def holds(rule: str, live: Manifest) -> bool:
    """Evaluates a rule. In a list, a step picks the entry of that `type`, and its `status` is compared."""
    path, _, wanted = rule.partition("==")
    value: Any = live
    for step in path.strip().split("."):
        if isinstance(value, list):
            entries = (item for item in value if isinstance(item, dict))
            value = next((item for item in entries if str(item.get("type")).lower() == step.lower()), None)
        else:
            value = value.get(step) if isinstance(value, dict) else None
    if isinstance(value, dict):
        value = value.get("status")
    choices = (each.strip().lower() for each in wanted.split("|"))
    return value is not None and as_text(value).lower() in choices


def at(manifest: Manifest, path: KeyPath) -> Any:
    value: Any = manifest
    for step in path:
        value = value[step]
    return value


def texts_in(value: Any, path: KeyPath = ()) -> Iterator[tuple[KeyPath, str]]:
    if isinstance(value, str):
        yield path, value
    elif isinstance(value, dict | list):
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from texts_in(item, (*path, step))


def templates_of(manifest: Manifest) -> list[Template]:
    """Returns the manifest's pod templates. Raises ValueError if one cannot be read."""
    try:
        is_spark = manifest.get("kind") == SPARK
        templates: dict[str, Template] = {}
        for template in _spark_templates(manifest) if is_spark else _pods(manifest["spec"], ("spec",)):
            role = template.role if template.role not in templates else f"{template.role}{len(templates)}"
            templates[role] = template._replace(role=role)
    except (AttributeError, KeyError, OverflowError, TypeError):
        problem = "has no `spec`, or a pod template in it is not laid out as Kubernetes expects"
        raise ValueError(problem) from None
    return list(templates.values())


def _pods(value: Any, path: KeyPath, replicas: int = 1, role: str = "main") -> Iterator[Template]:
    if isinstance(value, list):
        for position, item in enumerate(value):
            name = item.get("name") if isinstance(item, dict) else None
            yield from _pods(item, (*path, position), replicas, _role_name(name) or role)
    elif isinstance(value, dict) and ("containers" in value or "initContainers" in value):
        yield Template(role, path, replicas, requests_of(value))
    elif isinstance(value, dict):
        replicas *= _count(value.get("replicas", value.get("parallelism", 1)))
        for key, item in value.items():
            named = None if key in ("template", "spec") else _role_name(key)
            yield from _pods(item, (*path, key), replicas, named or role)


def _spark_templates(manifest: Manifest) -> Iterator[Template]:
    spec = manifest["spec"]
    dynamic = spec.get("dynamicAllocation") or {}
    if dynamic.get("enabled") and "maxExecutors" not in dynamic:
        raise ValueError("has dynamicAllocation with no maxExecutors, so its size is not known; add one")
    for role in ("driver", "executor"):
        part = spec[role]
        counts = [
            part.get("instances", 1),
            dynamic.get("maxExecutors", 0),
            dynamic.get("initialExecutors", 0),
        ]
        heap = _jvm_bytes(part.get("memory", "1g"))
        usual_factor = 0.4 if spec.get("type") in ("Python", "R") else 0.1
        factor = float(spec.get("memoryOverheadFactor") or usual_factor)
        overhead = max(int(heap * min(factor, 100)), _MIN_SPARK_OVERHEAD)
        requests = {
            "cpu": quantity(part.get("coreRequest") or part.get("cores", 1), 1000),
            "memory": heap + (_jvm_bytes(part["memoryOverhead"]) if "memoryOverhead" in part else overhead),
        }
        if gpu := part.get("gpu"):
            requests[gpu["name"]] = quantity(gpu["quantity"])
        yield Template(role, ("spec", role), 1 if role == "driver" else max(map(_count, counts)), requests)


def _jvm_bytes(written: object) -> int:
    if not (match := _JVM_SIZE.fullmatch(str(written))):
        raise ValueError(f"expected Spark's memory as in 512m or 4g, not {quote(written)}")
    return int(match[1]) << 10 * ("kmgt".index(match[2].lower() or "m") + 1)


def _count(value: object) -> int:
    if type(value) is not int or value < 0:
        raise ValueError(f"expected a whole number of replicas, not {quote(value)}")
    return value


def _role_name(key: object) -> str | None:
    return key.lower() if isinstance(key, str) and re.fullmatch(r"[A-Za-z][A-Za-z0-9-]{0,23}", key) else None
