"""What a suite needs from the machine. Its absence is a skip for a user, and a failure in CI."""

import importlib.util
import os
import shutil

import pytest


def missing(what):
    if os.environ.get("CI"):
        pytest.fail(f"CI must provide {what}")
    pytest.skip(f"needs {what}")


def program(name, path=None):
    return shutil.which(name, path=path) or shutil.which(name) or missing(f"the program {name}")


def module(name):
    if importlib.util.find_spec(name) is None:
        missing(f"the Python package {name}")


def root():
    if os.geteuid() != 0:
        missing("root")
