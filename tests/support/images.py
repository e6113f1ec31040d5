"""Images for the test cluster, made from the packages that the tests themselves run with."""

import os
import shutil
import sys
from importlib.metadata import PackageNotFoundError, distribution

from packaging.requirements import Requirement

from tests.support import needs
from tests.support.cluster import control
from tests.support.site import REPOSITORY

_NOT_AT_RUN_TIME = ("torch/include/", "torch/test/", "..")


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


def image_with(name, layer, *packages):
    """The base image, with these packages for its Python 3.11."""
    if sys.version_info[:2] != (3, 11):
        needs.missing("Python 3.11, as the cluster's base image has")
    target = layer / "usr/local/lib/python3.11/dist-packages"
    for package in {package.name: package for package in _closure(packages, {}).values()}.values():
        for file in package.files:
            if (
                not str(file).startswith(_NOT_AT_RUN_TIME)
                and file.suffix != ".pth"
                and file.locate().exists()
            ):
                (target / file).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(file.locate(), target / file)
    if any(package.startswith("rota") for package in packages):
        shutil.copytree(REPOSITORY / "src/rota", target / "rota", dirs_exist_ok=True)
        # The S3 client does not start without these, which the Dockerfile's base image has.
        (layer / "etc/ssl/certs").mkdir(parents=True)
        shutil.copy(target / "certifi/cacert.pem", layer / "etc/ssl/certs/ca-certificates.crt")
    (layer / "usr/local/bin").mkdir()
    os.symlink("/usr/bin/python3", layer / "usr/local/bin/python")
    control("image", image := f"dev.local/{name}:latest", layer)
    shutil.rmtree(layer)
    return image
