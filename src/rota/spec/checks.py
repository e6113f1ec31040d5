"""Checks the rules that span several keys of a job file."""

import re
from collections.abc import Iterator
from itertools import islice

from pydantic import ValidationError

from rota.spec.fields import MAX_VALUE_BYTES
from rota.spec.launchers import group_warnings
from rota.spec.models import (
    MAX_PORTS,
    MAX_TASKS,
    PORT_TOKEN,
    ROLE_SHORTHAND,
    JobSpec,
    NativeSpec,
    Role,
    object_roles,
)
from rota.spec.objects import KubernetesObject, texts_in
from rota.spec.references.shell import rewritten_size
from rota.spec.references.syntax import OPENING, Scope
from rota.spec.references.validation import reference_problems
from rota.spec.services import Service
from rota.spec.yaml.document import KeyPath
from rota.spec.yaml.problems import MAX_SHOWN, Problem
from rota.text import plural, suggest

GPU_VARIABLES = ("CUDA_VISIBLE_DEVICES", "NVIDIA_VISIBLE_DEVICES")
CLIENT_VARIABLES = ("ROTA_HOME", "ROTA_URL", "ROTA_TOKEN")
_NOT_FOR_OBJECTS = (
    *("code", "image", "setup", "node_labels", "tolerations", "together"),
    *("ssh", "infiniband", "host_network", "privileged", "debug", "outputs", "inputs", "env_file"),
)


def role_path(spec: JobSpec, role: str) -> KeyPath:
    return ("object", "manifest") if spec.object else ("roles", role) if spec.roles else ()


def shape_problems(spec: JobSpec) -> Iterator[Problem]:
    if spec.object:
        yield from _object_problems(spec, spec.object)
        return
    if not spec.roles and spec.command is None:
        yield Problem((), "there is nothing to run; add a line such as `command: python train.py`")
    for key in ROLE_SHORTHAND:
        if spec.roles and key in spec.model_fields_set and getattr(spec, key) != getattr(_BLANK, key):
            yield Problem((key,), "cannot be used with `roles`; move it into a role")


def _object_problems(spec: JobSpec, given: KubernetesObject) -> Iterator[Problem]:
    for key in (*ROLE_SHORTHAND, *_NOT_FOR_OBJECTS):
        if getattr(spec, key) != getattr(_BLANK, key):
            yield Problem((key,), "cannot be used with `object`; say it in the manifest")
    here = ("object", "manifest")
    if not all(isinstance(given.manifest.get(key), str) for key in ("apiVersion", "kind")):
        yield Problem(here, "needs an `apiVersion` and a `kind`")
        return
    for key in (key for key in ("apiVersion", "kind") if OPENING in given.manifest[key]):
        yield Problem((*here, key), "cannot hold a reference")
    for path, _ in texts_in(given.manifest):
        if any(OPENING in str(step) for step in path):
            yield Problem((*here, *path), "a key cannot hold a reference; only a value can")
    for key, rule in zip(("succeeded", "failed"), given.rules(), strict=True):
        if rule is None:
            yield Problem(("object",), f"needs a `{key}` rule for this kind, such as `status.phase == Done`")
    try:
        roles = {name: role.model_dump(warnings=False) for name, role in object_roles(given).items()}
        if not roles:
            raise ValueError("has no pod template, so there is nothing to queue it by")
        # The native form lists the roles that the templates give, and must load again as it is.
        derived = JobSpec.model_validate({"roles": roles}).roles
    except ValidationError:
        problem = f"a pod template has more than {MAX_TASKS:,} replicas, or bad resources or labels"
        yield Problem(here, problem)
    except (AttributeError, TypeError):
        yield Problem(here, "a pod template in it is not laid out as Kubernetes expects")
    except ValueError as error:
        yield Problem(here, str(error))
    else:
        if spec.roles not in (None, derived):
            yield Problem(("roles",), "cannot be used with `object`; its pod templates are the roles")


def problems(spec: JobSpec, native: NativeSpec, scope: Scope, *, is_part: bool) -> Iterator[Problem]:
    if all(role.helper for role in native.roles.values()) and not is_part:
        yield Problem(("roles",), "every role is a helper, so the job could never finish; unset one `helper`")
    if (tasks := sum(role.replicas for role in native.roles.values())) > MAX_TASKS:
        yield Problem(("roles",), f"{tasks:,} tasks are more than the {MAX_TASKS:,} that one job may have")
    if native.repeat and (native.sweep or native.is_federated):
        yield Problem(("repeat",), f"cannot be used with `{'sweep' if native.sweep else 'sites'}`")
    if native.service:
        yield from _service_problems(native, native.service)
    for name, role in native.roles.items():
        yield from _role_problems(role_path(spec, name), role)
    for path, name in variables(spec):
        if name.startswith("ROTA_") and name not in CLIENT_VARIABLES:
            yield Problem(path, "names that start with ROTA_ are set by Rota; choose another")
    for path, text in _literals(spec):
        if text and OPENING in text:
            yield Problem(path, "cannot hold a reference; those work in command, setup, env and results")
    if not all(path.strip() for path in native.code_paths):
        yield Problem(("code",), "is empty; write `code: .` for the job file's folder, or leave it out")
    if native.env_file is not None and not native.env_file.strip():
        yield Problem(("env_file",), "is empty; write `env_file: .env`, or leave it out")
    for name in native.inputs if native.role_code.keys() != native.roles.keys() else ():
        if name.partition("/")[0] in native.role_code:
            yield Problem(("inputs", name), "would lie in the folder of the role of that name; rename it")
    # A script's size can be known only once its references are valid.
    invalid = list(islice(reference_problems(spec, scope), MAX_SHOWN + 1))
    yield from invalid or _script_problems(spec, native, scope)


def warnings(spec: JobSpec, native: NativeSpec) -> Iterator[Problem]:
    for role, text in group_warnings(native):
        yield Problem((*role_path(spec, role), "command"), text)
    for path, name in variables(spec):
        if name in GPU_VARIABLES:
            yield Problem(path, "is ignored, because Rota hands out the GPUs; ask with `resources: {gpu: N}`")


def variables(spec: JobSpec) -> Iterator[tuple[KeyPath, str]]:
    yield from ((("env", name), name) for name in spec.env)
    yield from ((("secrets", position), name) for position, name in enumerate(spec.secrets))
    for role_name, role in (spec.roles or {}).items():
        yield from ((("roles", role_name, "env", name), name) for name in role.env)


def _literals(spec: JobSpec) -> Iterator[tuple[KeyPath, str | None]]:
    yield from (((key,), getattr(spec, key)) for key in ("name", "code", "image", "env_file"))
    yield from ((("inputs", name), f"{name} {source}") for name, source in spec.inputs.items())
    yield from ((("labels", key), text) for key, text in spec.labels.items())
    for name, role in (spec.roles or {}).items():
        yield from ((("roles", name, key), getattr(role, key)) for key in ("code", "image"))


def _script_problems(spec: JobSpec, native: NativeSpec, scope: Scope) -> Iterator[Problem]:
    """Limits the job's setup, the role's setup and its command together: the shell gets one argument."""

    def size(script: object) -> int:
        return rewritten_size(script, scope) if isinstance(script, str) else 0

    shared = size(native.setup)
    for name, role in native.roles.items():
        if shared + size(role.setup) + size(role.command) > MAX_VALUE_BYTES:
            problem = (
                f"with its setup, longer than {MAX_VALUE_BYTES:,} bytes; move it into a script in `code`"
            )
            yield Problem((*role_path(spec, name), "command"), problem)


def _service_problems(spec: NativeSpec, service: Service) -> Iterator[Problem]:
    role = next(iter(spec.roles.values()))
    if len(spec.roles) > 1:
        yield Problem(("roles",), "a service has one role; make each a service of its own")
    elif service.port and service.port not in role.ports:
        yield Problem(("service", "port"), f"is not in `ports`; {suggest(service.port, role.ports, 'ports')}")
    elif not service.port and len(role.ports) != 1:
        add_one = "add `ports: [http]`, and listen on $ROTA_PORT_HTTP"
        advice = "say which in `service.port`" if role.ports else add_one
        yield Problem(("service",), f"needs one port for its requests; {advice}")
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,62}", str(spec.name)):
        problem = "is part of a service's URL, so it takes up to 63 letters, digits, _, . and -"
        yield Problem(("name",), problem)
    for key in ("sweep", "object", "sites", "timeout", "idle_timeout", "retries", "repeat"):
        if getattr(spec, key) or (key == "sites" and role.sites):
            yield Problem((key,), "cannot be used with `service`")
    if any(port.node_port for port in role.ports.values()):
        yield Problem(("service",), "has a URL of its own, and its replicas cannot share a `node_port`")
    if role.succeed_after or role.fail_after != 1 or role.restarts:
        advice = "remove `restarts`, `fail_after` and `succeed_after`"
        yield Problem(("service",), f"replaces each replica that ends; {advice}")


def _role_problems(path: KeyPath, role: Role) -> Iterator[Problem]:
    too_many = f"can never be reached with {plural(role.replicas, 'replica')}; lower it"
    if role.resources.gpu_model and not role.resources.gpu:
        yield Problem((*path, "resources", "gpu_model"), "names a model, but asks for no GPU; add `gpu: 1`")
    if role.succeed_after and role.helper:
        yield Problem((*path, "succeed_after"), "a helper cannot complete a job; remove it or `helper`")
    elif role.succeed_after and role.succeed_after > role.replicas:
        yield Problem((*path, "succeed_after"), too_many)
    if role.fail_after != "unlimited" and role.fail_after > role.replicas:
        yield Problem((*path, "fail_after"), f'{too_many}, or write "unlimited"')
    if sum(port.count for port in role.ports.values()) > MAX_PORTS:
        yield Problem((*path, "ports"), f"a task may have {MAX_PORTS} ports at most")
        return
    spellings: set[str] = set()
    numbers: set[int] = set()
    for name, port in role.ports.items():
        here = (*path, "ports", name)
        if (spelling := port_variable(name)) in spellings:
            yield Problem(here, f"another port is also given as {spelling}; rename one")
        spellings.add(spelling)
        if spelling == PORT_TOKEN and any(each.token for each in role.ports.values()):
            yield Problem(here, f"would be given as {PORT_TOKEN}, which holds the token; rename it")
        if port.node_port and port.count > 1:
            yield Problem((*here, "node_port"), "opens one port; remove `count`")
        fixed = range(port.port, port.port + port.count) if port.port else range(0)
        if numbers.intersection(fixed) or fixed.stop > 65536:
            yield Problem(here, "overlaps another port or runs past 65535; choose another number")
        numbers.update(fixed)


def port_variable(name: str) -> str:
    return "ROTA_PORT_" + name.upper().replace("-", "_")


_BLANK = JobSpec()
