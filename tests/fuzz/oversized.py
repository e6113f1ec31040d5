"""Input past each limit, and input within them that invites needless work.

Run as a program, it reads each under a cap on memory and CPU time, and prints what came of them as JSON.
"""

import gzip
import io
import json
import resource
import sys
import tarfile
import zipfile
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from rota.errors import InvalidInput
from rota.formats.reading import Given, read_text
from rota.peering.bundles import from_bundle
from rota.snapshot.archive import CodeArchive
from rota.spec.loading import load_job
from rota.spec.yaml.source import read_source
from rota.store.files.overlay import FileOverlay
from rota.store.files.tars import TarSource
from tests.fuzz.damage import within_cpu_time
from tests.support import fedlearner, openpai

MEMORY_CAP = 256 * 1024**2
CPU_SECONDS_FOR_EACH = 10
ACCEPTED = "accepted"


def job(value, name="job.json", **given):
    reading = read_text(value if isinstance(value, str) else json.dumps(value), name, Given(**given))
    load_job(reading.document, **vars(reading.given))


def named(count, value=""):
    return {f"a{number}": value for number in range(count)}


def aliases(first, levels, copies):
    rows = (f"a{at + 1}: &a{at + 1} [{f'*a{at},' * copies}]" for at in range(levels))
    job("\n".join([f"a0: &a0 {first}", *rows]))


def template(expression):
    job(fedlearner.workflow(fedlearner.job("a", fedlearner.app(expression))))


def zipped(files, damage=lambda data: data):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for path, content in files.items():
            archive.writestr(path, content)
    CodeArchive(io.BytesIO(damage(file.getvalue())))


def with_a_vast_member(data):
    at = data.index(b"PK\1\2") + 24
    return data[:at] + (2**31 - 1).to_bytes(4, "little") + data[at + 4 :]


def with_a_million_members(data):
    """Its end still says that there is one."""
    start, end = data.index(b"PK\1\2"), data.index(b"PK\5\6")
    index = data[start:end] * 1_000_000
    return b"".join(
        [data[:start], index, data[end : end + 12], len(index).to_bytes(4, "little"), data[end + 16 :]]
    )


def header(name="a", **fields):
    member = tarfile.TarInfo(name)
    for field, value in fields.items():
        setattr(member, field, value)
    return member.tobuf(tarfile.GNU_FORMAT)


def outputs(data):
    folder = TemporaryDirectory()
    with folder:
        Path(folder.name, "tar").write_bytes(header("first") + data + bytes(1024))
        raise InvalidInput("\n".join(FileOverlay([TarSource(folder, "tar", "/rota/outputs")]).warnings))


TRUE, META = {"command": "true"}, {"deploy_map": {"app": ["@ALL"]}}
CASES = {
    "an endless file": (lambda: read_source(Path("/dev/zero")), "limit of 2 MiB"),
    "nested YAML": (lambda: job("[" * 2_000_000), "32 levels"),
    "nested JSON": (lambda: job('{"jobName": ' + "[" * 2_000_000), "32 levels"),
    "nested HOCON": (lambda: job("a {" * 2000, "meta.conf"), "32 levels"),
    "HOCON that is never closed": (lambda: job("a { b = [{" * 10 + "@", "meta.conf"), "not valid HOCON"),
    "a nested param": (lambda: job(TRUE, params={"a": json.loads("[" * 900 + "]" * 900)}), "32 levels"),
    "a nested script": (lambda: job({"command": "$(" * 40_000 + " ${{ job.id }}"}), "50 levels"),
    "many values": (lambda: job({"jobName": "a", "b": [0] * 600_000}), "200,000 values"),
    "aliases of aliases": (partial(aliases, "x", levels=20, copies=10), "200,000 values"),
    "aliases of a long text": (partial(aliases, "x" * 50_000, levels=3, copies=100), "4,194,304 characters"),
    "a long command": (lambda: job(TRUE, overrides={"command": "x" * 10**7}), "100,000 bytes"),
    "references to a long param": (
        lambda: job(TRUE | {"env": {"A": "${{params.a}}" * 5000}}, params={"a": "x" * 99_000}),
        "too long for a process",
    ),
    "unknown references": (
        lambda: job(TRUE, params=named(3000), overrides={"env": named(3000, "${{ params.b }}")}),
        "unknown reference",
    ),
    "many params": (lambda: job(TRUE, params=named(60_000)), ACCEPTED),
    "replicas": (lambda: job(TRUE | {"replicas": 10**9}), "to 1,024"),
    "tasks": (lambda: job({"roles": named(2, TRUE | {"replicas": 1024})}), "the 1,024 that one job"),
    "ports": (lambda: job(TRUE | {"ports": named(2, {"count": 64})}), "64 ports"),
    "trials": (lambda: job(TRUE | {"sweep": {"params": named(99, [1, 2])}}), "1,000,000 trials"),
    "jobs": (lambda: job({}, overrides={"jobs": named(20_001, TRUE)}), "to 20,000"),
    "keys that jobs share": (
        lambda: job({}, overrides={"env": named(10_000), "jobs": named(10_000, TRUE)}),
        "16,777,216 characters",
    ),
    "a script that jobs share": (
        lambda: job({"setup": "a; " * 3000 + "${{ job.id }}", "jobs": named(500, TRUE)}),
        ACCEPTED,
    ),
    "OpenPAI's references": (
        lambda: job(
            openpai.v2(a=openpai.v2_role("<%$parameters.a%>" * 5000), parameters={"a": [0] * 50_000 + [[]]})
        ),
        "too long",
    ),
    "OpenPAI's secrets": (
        lambda: job(openpai.v2(a=openpai.v2_role(*(f"<%$secrets.{name}%>" for name in named(60_000))))),
        "1,000 secrets",
    ),
    "NVFlare's clients": (lambda: job(META | {"min_clients": 10**6}), "1,000 clients"),
    "NVFlare's resources": (
        lambda: job(META | {"resource_spec": named(50_000, {})}, overrides={"project": "study"}),
        "1,000 clients",
    ),
    "Fedlearner's jobs": (lambda: job({"job_definitions": [{"name": "a"}] * 50_000}), "at most 200"),
    "a long template": (lambda: template("1," * 500_000), "131,072 characters"),
    "a nested template": (lambda: template("1+" * 60_000 + "1"), "nested"),
    "a template that grows": (lambda: template("'aa'" + ".replace('a', 'aaaaaaaa')" * 20), "8,000,000"),
    "a zip that expands": (lambda: zipped({"a": ""}, with_a_vast_member), "limit of 64 MiB"),
    "a zip of many files": (lambda: zipped({"a": ""}, with_a_million_members), "100,000 files"),
    "a zip of many rules": (
        lambda: zipped({".gitignore": "\n".join(named(100_000))}),
        "256 KiB",
    ),
    "a zip of many rules for many files": (
        lambda: zipped({".gitignore": "*.b\n" * 20_000} | named(3000)),
        "50,000,000",
    ),
    "a bundle that expands": (lambda: from_bundle(gzip.compress(bytes(2**23), 1)), "4 MiB"),
    "a tar with a vast name": (lambda: outputs(header(type=b"L", size=2**40)), "damaged"),
    "a tar with a deep name": (lambda: outputs(header("a/" * 30_000 + "a")), "100 folders deep"),
    "a tar of endless names": (lambda: outputs(header(type=b"L") * 5000), "damaged"),
    "a tar that leads back": (lambda: outputs(header(size=-512)), "damaged"),
}


def outcome_of(read):
    try:
        with within_cpu_time(CPU_SECONDS_FOR_EACH):
            read()
    except InvalidInput as refusal:
        return str(refusal)
    except BaseException as error:
        return f"it raised {type(error).__name__}"
    return ACCEPTED


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
    # This one also ends what Python cannot interrupt.
    resource.setrlimit(resource.RLIMIT_CPU, (12 * CPU_SECONDS_FOR_EACH,) * 2)
    json.dump({name: outcome_of(read) for name, (read, _) in CASES.items()}, sys.stdout, indent=1)
