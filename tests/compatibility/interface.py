"""What Rota offers to programs. `python -m tests.compatibility.interface` adds what is new to interface.txt.

A line there is a subject and its names. `name:a|b` gives a name's types, values or position, and `!name`
says that a caller must give it. A name that goes, or that becomes required, breaks somebody's program.
"""

import inspect
import sys
from collections import defaultdict
from pathlib import Path
from typing import Unpack, get_args, get_origin

import click

import rota
from rota.api import app
from rota.api.proxy.auth import PREFIXES
from rota.api.routes import events, exec
from rota.cli.main import cli
from rota.errors import BY_CODE
from rota.server.settings import Settings
from rota.spec.queues import QueueSpec
from rota.spec.schema import job_schema

FILE = Path(__file__).with_suffix(".txt")
UPDATE = "python -m tests.compatibility.interface"


def offered():
    """Pairs of a subject and one of its names. The empty name stands for the subject itself."""
    facts = {*_routes(app.openapi()), *_sockets(), *_commands(cli, "rota"), *_sdk()}
    files = {
        "job": job_schema(),
        "config": Settings.model_json_schema(),
        "queue": QueueSpec.model_json_schema(),
    }
    for name, schema in files.items():
        facts.update(_keys(f"file {name}", schema, schema.get("$defs", {})))
    return facts | {(subject, "") for subject, _ in facts}


def broken(promised, now):
    subjects, remaining = ({subject for subject, _ in facts} for facts in (promised, now))
    gone = {
        f"{subject}: {name} is gone" if subject in remaining else f"{subject} is gone"
        for subject, name in promised - now
        if not name.startswith("!")
    }
    required = {
        f"{subject}: {name[1:]} has become required"
        for subject, name in now - promised
        if name.startswith("!") and subject in subjects
    }
    return sorted(gone | required)


def parse(text):
    facts = set()
    for line in text.splitlines():
        subject, _, words = line.partition(" =")
        facts.add((subject, ""))
        for word in words.split():
            name, colon, kinds = word.partition(":")
            facts.update((subject, name + colon + kind) for kind in kinds.split("|"))
    return facts


def as_text(facts):
    subjects = defaultdict(lambda: defaultdict(list))
    for subject, word in sorted(facts):
        name, colon, kind = word.partition(":")
        subjects[subject][name + colon].append(kind)
    return "".join(
        f"{subject} ={''.join(' ' + name + '|'.join(kinds) for name, kinds in names.items() if name)}\n"
        for subject, names in subjects.items()
    )


def _routes(document):
    sent = set()
    for path, methods in document["paths"].items():
        for method, route in methods.items():
            subject, body = f"http {path} {method.upper()}", route.get("requestBody", {})
            yield subject, f"id:{route['operationId']}"
            for each in route.get("parameters", ()):
                name = f"?{each['name']}" if each["in"] == "query" else f"{{{each['name']}}}"
                yield from _typed(subject, name, each["schema"], required=each["required"] and name[0] == "?")
            for content in body.get("content", {}).values():
                yield from _typed(subject, "body", content["schema"], required=body.get("required"))
                sent.update(_named_in(content["schema"], document["components"]["schemas"]))
            for status, response in route["responses"].items():
                if status.startswith("2"):
                    yield subject, status
                    for content in response.get("content", {}).values():
                        yield from _typed(subject, status, content["schema"])
    for name, schema in document["components"]["schemas"].items():
        for field, each in schema.get("properties", {}).items():
            required = name in sent and field in schema.get("required", ())
            yield from _typed(f"json {name}", field, each, required=required)
    yield from (("http errors", f"{code}:{error.status}") for code, error in BY_CODE.items())
    yield from ((f"http {prefix.decode()}*", "") for prefix in PREFIXES)
    yield "http /openapi.json GET", ""


def _sockets():
    routes = [*events.router.routes, *exec.router.routes]
    yield from ((f"http /api/v1{each.path} WEBSOCKET", "") for each in routes if not hasattr(each, "methods"))
    for name, model in {
        "exec": exec._Command,
        "forward": exec._Connection,
        "later": exec._Control,
    }.items():
        schema = model.model_json_schema()
        yield from _keys(f"message {name}", schema, schema.get("$defs", {}))


def _typed(subject, name, schema, required=False):
    yield from ((subject, f"{name}:{kind}") for kind in _kinds(schema))
    if required:
        yield subject, f"!{name}"


def _kinds(schema):
    if "$ref" in schema:
        return [schema["$ref"].rpartition("/")[2]]
    if "anyOf" in schema:
        return [kind for each in schema["anyOf"] for kind in _kinds(each)]
    if values := [schema["const"]] if "const" in schema else schema.get("enum"):
        return [f"'{str(value).replace(' ', '+')}'" for value in values]
    if "items" in schema:
        return [f"[{kind}]" for kind in _kinds(schema["items"])]
    if isinstance(schema.get("additionalProperties"), dict):
        return [f"{{{kind}}}" for kind in _kinds(schema["additionalProperties"])]
    return [schema.get("type", "any")]


def _named_in(schema, known):
    """The types that it is made of, at any depth."""
    names = {kind.strip("[]{}") for kind in _kinds(schema)} & known.keys()
    others = {name: each for name, each in known.items() if name not in names}
    fields = (field for name in names for field in known[name].get("properties", {}).values())
    return names.union(*(_named_in(field, others) for field in fields))


def _keys(subject, schema, known, within=()):
    """By their paths, since a file never names a type. A path ends where a type holds itself."""
    for each in _forms(schema):
        if (name := each.get("$ref", "").rpartition("/")[2]) and name not in within:
            yield from _keys(subject, known[name], known, (*within, name))
        for key, field in each.get("properties", {}).items():
            yield subject, key
            words = (kind for kind in _kinds(field) if "'" in kind)
            yield from ((subject, f"{key}:{word}") for word in words)
            if key in each.get("required", ()):
                yield subject, f"!{key}"
            yield from _keys(f"{subject}.{key}", field, known, within or ("JobSpec",))


def _forms(schema):
    yield schema
    for each in (*schema.get("anyOf", ()), schema.get("items"), schema.get("additionalProperties")):
        if isinstance(each, dict):
            yield from _forms(each)


def _commands(command, path):
    subject = f"cli {path}"
    yield subject, ""
    arguments = [each for each in command.params if isinstance(each, click.Argument)]
    for each in command.params:
        is_option = isinstance(each, click.Option)
        names = [*each.opts, *each.secondary_opts] if is_option else [f"<{arguments.index(each) + 1}>"]
        kinds = [f"'{choice}'" for choice in getattr(each.type, "choices", ())]
        kinds = kinds or ["flag" if is_option and each.is_flag else "value"]
        kinds += ["many"] * (each.multiple or each.nargs == -1)
        yield from ((subject, f"{name}:{kind}") for name in names for kind in kinds)
        if each.required:
            yield subject, f"!{names[0]}"
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from _commands(command.get_command(context, name), f"{path} {name}")


def _sdk():
    yield from (("sdk rota", name) for name in rota.__all__)
    for name in rota.__all__:
        subject, value = f"sdk rota.{name}", getattr(rota, name)
        # A JobSpec's arguments are the keys of a job file.
        if not inspect.isclass(value) or value is rota.JobSpec:
            continue
        if issubclass(value, Exception):
            yield from ((subject, f"is:{base.__name__}") for base in value.__mro__[1:-2])
            yield from ((subject, each) for each in {*vars(value("")), *vars(value)} if each[0] != "_")
        elif issubclass(value, tuple):
            yield from ((subject, f"{field}:{at}") for at, field in enumerate(value._fields, 1))
        else:
            yield from _members(subject, value)


def _members(subject, kind):
    yield from ((subject, name) for name in inspect.get_annotations(kind))
    for name, member in vars(kind).items():
        # Only a Client is made by its user.
        if name[0] != "_" or name in ("__enter__", "__exit__") or (name, kind) == ("__init__", rota.Client):
            yield subject, name
            if inspect.isfunction(member) and name != "__exit__":
                yield from _arguments(f"{subject}.{name}", member)


def _arguments(subject, method):
    yield subject, ""
    for at, each in enumerate(list(inspect.signature(method).parameters.values())[1:], 1):
        if each.kind is each.VAR_POSITIONAL:
            yield subject, f"*:{at}"
            continue
        if each.kind is each.VAR_KEYWORD and get_origin(each.annotation) is Unpack:
            yield from ((subject, f"{key}:named") for key in get_args(each.annotation)[0].__annotations__)
            continue
        yield subject, f"{each.name}:named"
        if each.kind is each.POSITIONAL_OR_KEYWORD:
            yield subject, f"{each.name}:{at}"
        if each.default is each.empty:
            yield subject, f"!{each.name}"


def main():
    promised, now = parse(FILE.read_text()), offered()
    if problems := broken(promised, now):
        sys.exit("\n".join(problems))
    FILE.write_text(as_text(now))


if __name__ == "__main__":
    main()
