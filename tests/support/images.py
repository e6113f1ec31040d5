"""Python packages for pods, taken from those that the tests themselves run with."""

import os
import re
import shutil
import subprocess
import sys
from importlib.metadata import PackageNotFoundError, distribution
from importlib.util import cache_from_source
from pathlib import Path

from packaging.requirements import Requirement

from tests.support import needs
from tests.support.cluster import control
from tests.support.site import REPOSITORY

_PACKAGES = "lib/python3.11/dist-packages"
_MPI_PACKAGES = ("openmpi-bin", "openmpi-common", "libopenmpi3", "libpmix2")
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


def _lay_out(target, packages, imports):
    """These packages for the base image's Python 3.11, with the bytecode of all that `imports` loads."""
    if sys.version_info[:2] != (3, 11):
        needs.missing("Python 3.11, as the cluster's base image has")
    found = {package.name: package for package in _closure(packages, {}).values()}
    # CI installs no bytecode, and every pod would compile it anew.
    subprocess.run([sys.executable, "-c", ";".join(f"import {each}" for each in imports)], check=True)
    for package in found.values():
        for file in filter(_is_needed, package.files):
            for path in [file, cache_from_source(file)] if file.suffix == ".py" else [file]:
                _place(package.locate_file(path), Path(os.path.normpath(target / _PACKAGES / path)))
    (target / "bin").mkdir()
    os.symlink("/usr/bin/python3", target / "bin/python")


def server_image(layer):
    local = layer / "usr/local"
    _lay_out(local, ["rota[kubernetes,postgres,s3]"], ["rota.server.wiring", "kubernetes"])
    shutil.copytree(REPOSITORY / "src/rota", local / _PACKAGES / "rota", dirs_exist_ok=True)
    # The S3 client does not start without these, which the Dockerfile's base image has.
    (layer / "etc/ssl/certs").mkdir(parents=True)
    shutil.copy(local / _PACKAGES / "certifi/cacert.pem", layer / "etc/ssl/certs/ca-certificates.crt")
    control("image", image := "dev.local/rota:latest", layer)
    shutil.rmtree(layer)
    return image


def mpi4py_folder():
    """Debian's. Among the tests' own packages, it would make Lightning and DeepSpeed start MPI."""
    needs.program("mpirun")
    folder = Path("/usr/lib/python3/dist-packages/mpi4py")
    return folder if folder.exists() else needs.missing("Debian's python3-mpi4py")


def mpi_image(layer):
    """The base image with this machine's Open MPI, mpi4py and NumPy."""
    wanted = [mpi4py_folder(), *map(Path, _said("dpkg", "--listfiles", *_MPI_PACKAGES).splitlines())]
    files = {path for path in wanted if not path.is_dir() and path.exists() and "/share/doc" not in str(path)}
    files |= {*wanted[0].rglob("*.*")}
    programs = [path for path in files if ".so" in path.name or path.parent.name == "bin"]
    files |= set(map(Path, re.findall(r"=> (/\S+)", _said("ldd", *programs))))
    for path in files:
        # The image's /lib is a link, as this machine's is.
        _place(path.resolve(), layer / path.parent.resolve().relative_to("/") / path.name)
    (layer / "usr/bin/mpirun").symlink_to("orterun")
    _lay_out(layer / "usr/local", ["numpy"], ["numpy.random"])
    control("image", image := "dev.local/mpi:latest", layer)
    shutil.rmtree(layer)
    return image


def _said(*command):
    return subprocess.run(command, capture_output=True, text=True).stdout


def mount_training(site):
    _mount(site, ["torch", "scikit-learn"], ["torch._dynamo", "sklearn.datasets", "sklearn.model_selection"])


def mount_frameworks(site, packages, imports):
    return _mount(site, ["torch", *packages], ["torch._dynamo", *imports])


def mount_jupyter(site):
    local = _mount(site, ["jupyterlab"], ["jupyterlab.labapp", "ipykernel.kernelapp"])
    (local / "bin/jupyter-lab").write_text('#!/bin/sh\nexec python3 -m jupyterlab "$@"\n')
    (local / "bin/jupyter-lab").chmod(0o755)


def _mount(site, packages, imports):
    """In each of the site's pods. As an image, they would take minutes to load."""
    _lay_out(local := site.disk / "local", packages, imports)
    volume = {"host_path": str(local), "mount": "/usr/local", "read_only": True}
    site.set(volumes=site.kubernetes["volumes"] | {"packages": volume})
    return local
