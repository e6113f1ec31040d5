"""Keeps every test away from a cluster that it was not given.

A test gets the user's credentials only if it is marked `cluster` and ROTA_TEST_IMAGE is set.
"""

import os
from pathlib import Path

import pytest

from tests.support import needs

_PREFIXES = ("KUBECONFIG", "KUBERNETES_", "HELM_KUBE")
_NO_CLUSTER = {"KUBECONFIG": str(Path(__file__).with_name("no-cluster.yaml"))}
_USERS_OWN = pytest.StashKey[dict]()
_WAS_USED = pytest.StashKey[bool]()


def _use(credentials):
    """Returns the variables that these replace."""
    former = {name: os.environ.pop(name) for name in list(os.environ) if name.startswith(_PREFIXES)}
    os.environ.update(credentials)
    return former


def pytest_sessionstart(session):
    # The workers of pytest-xdist inherit this process's variables, and each of them hides its own.
    if not session.config.pluginmanager.has_plugin("dsession"):
        session.stash[_USERS_OWN] = _use(_NO_CLUSTER)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    """This runs before the fixtures of every scope."""
    _use(_NO_CLUSTER)
    if item.get_closest_marker("cluster"):
        if not os.environ.get("ROTA_TEST_IMAGE"):
            needs.missing("a Kubernetes cluster, and an image on it in ROTA_TEST_IMAGE")
        item.session.stash[_WAS_USED] = True
        _use(item.session.stash[_USERS_OWN])


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_teardown(item):
    """A fixture that an earlier test set up on the cluster may be cleaned up after any test."""
    if item.session.stash.get(_WAS_USED, False):
        _use(item.session.stash[_USERS_OWN])
