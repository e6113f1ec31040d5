"""Images for the test cluster, made from the packages that the tests themselves run with."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
from importlib.metadata import PackageNotFoundError, distribution
from importlib.util import cache_from_source
from pathlib import Path

from packaging.requirements import Requirement

from tests.support import needs
from tests.support.cluster import control, kubectl
from tests.support.site import REPOSITORY

_NOT_AT_RUN_TIME = (
    "torch/include/",
    "torch/test/",
    "torch/bin/test_",
    "../../../bin/",
    "../../../share/man/",
)


def _closure(wanted, found):
    for requirement in map(Requirement, wanted):
        try:
            package = distribution(requirement.name)
        except PackageNotFoundError:
            needs.missing(f"the Python package {requirement.name}")
        for extra in {"", *requirement.extras}:
            if (package.name, extra) not in found:
                found[package.name, extra] = package
                own = map(Requirement, package.requires or [])
                _closure(
                    [str(each) for each in own if not each.marker or each.marker.evaluate({"extra": extra})],
                    found,
                )
    return found


def _is_needed(file):
    is_a_test = "tests" in file.parts and file.parts[0] != "numpy"  # numpy.testing imports some of them
    return not (is_a_test or str(file).startswith(_NOT_AT_RUN_TIME) or file.suffix in (".pth", ".pyc"))


def _place(source, target):
    if source.exists() and not target.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            os.link(source, target)
        except OSError:
            shutil.copy2(source, target)


def _is_on_every_node(image):
    nodes = json.loads(kubectl("get", "nodes", "-o", "json"))["items"]
    return all(
        any(image in (each.get("names") or ()) for each in node["status"].get("images", [])) for node in nodes
    )


def image_with(name, layer, *packages, imports=(), programs=()):
    """The base image, with these packages for its Python 3.11, and the bytecode of all that `imports` loads.

    `programs` are pairs of a command and the module that it runs.
    One without Rota is tagged by what it holds, and built only if the nodes lack it.
    """
    if sys.version_info[:2] != (3, 11):
        needs.missing("Python 3.11, as the cluster's base image has")
    found = {package.name: package for package in _closure(packages, {}).values()}
    contents = repr(sorted((each.name, each.version) for each in found.values())) + Path(__file__).read_text()
    tag = "latest" if "rota" in found else hashlib.sha256(contents.encode()).hexdigest()[:12]
    image = f"dev.local/{name}:{tag}"
    if "rota" not in found and _is_on_every_node(image):
        return image
    # CI installs no bytecode, and every pod would compile it anew.
    subprocess.run([sys.executable, "-c", ";".join(f"import {each}" for each in imports)], check=True)
    target = layer / "usr/local/lib/python3.11/dist-packages"
    for package in found.values():
        for file in filter(_is_needed, package.files):
            for path in [file, cache_from_source(file)] if file.suffix == ".py" else [file]:
                _place(package.locate_file(path), Path(os.path.normpath(target / path)))
    if "rota" in found:
        shutil.copytree(REPOSITORY / "src/rota", target / "rota", dirs_exist_ok=True)
        # The S3 client does not start without these, which the Dockerfile's base image has.
        (layer / "etc/ssl/certs").mkdir(parents=True)
        shutil.copy(target / "certifi/cacert.pem", layer / "etc/ssl/certs/ca-certificates.crt")
    (layer / "usr/local/bin").mkdir()
    os.symlink("/usr/bin/python3", layer / "usr/local/bin/python")
    for command, module in programs:
        (layer / "usr/local/bin" / command).write_text(f'#!/bin/sh\nexec python3 -m {module} "$@"\n')
        (layer / "usr/local/bin" / command).chmod(0o755)
    control("image", image, layer)
    shutil.rmtree(layer)
    return image


def research_image(layer):
    """PyTorch, scikit-learn and JupyterLab in one, since each image takes minutes to load."""
    imports = ["torch._dynamo", "sklearn.datasets", "sklearn.model_selection"]
    imports += ["jupyterlab.labapp", "ipykernel.kernelapp"]
    packages, programs = ("torch", "scikit-learn", "jupyterlab"), [("jupyter-lab", "jupyterlab")]
    return image_with("research", layer, *packages, imports=imports, programs=programs)
