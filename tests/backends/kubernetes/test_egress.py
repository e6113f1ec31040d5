"""Another site's pods are refused where no policy would hold them."""

from types import SimpleNamespace

import pytest

from rota.backends.kubernetes.render.egress import why_unconfined
from rota.backends.kubernetes.settings import KubernetesSettings


@pytest.mark.parametrize(
    ("keys", "settings", "cause", "is_lifted_by_the_grant"),
    [
        ({"privileged": True}, {}, "`privileged`", False),
        ({"host_network": True}, {}, "`host_network`", True),
        ({}, {"network_policy": {"enabled": False}}, "`kubernetes.network_policy.enabled`", True),
        ({}, {"tunnel_host": "rota.example.org"}, "the server's address", True),
    ],
)
def test_what_no_policy_holds_is_an_obstacle(keys, settings, cause, is_lifted_by_the_grant):
    spec = SimpleNamespace(**{"privileged": False, "host_network": False} | keys)
    job = SimpleNamespace(
        spec=spec, federation_spec=SimpleNamespace(here="west", terms=SimpleNamespace(has_ports_for=bool))
    )
    settings = KubernetesSettings.model_validate({"tunnel_host": "192.0.2.1"} | settings)
    assert cause in why_unconfined(settings, job, has_network=False)
    assert (why_unconfined(settings, job, has_network=True) is None) == is_lifted_by_the_grant
