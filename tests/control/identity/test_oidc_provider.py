"""An identity provider cannot fill the server's memory."""

import json
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from rota.control.identity.oidc_provider import Provider
from rota.control.settings import OidcSettings
from rota.errors import Unavailable


@pytest.fixture
def issuer(tmp_path):
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_an_answer_of_more_than_a_mebibyte_is_refused(issuer, tmp_path):
    settings = OidcSettings(issuer=issuer, client_id="rota", server_url="https://rota.example.org")
    metadata = dict.fromkeys(("issuer", "authorization_endpoint", "token_endpoint", "jwks_uri"), issuer)
    path = tmp_path / ".well-known/openid-configuration"
    path.parent.mkdir()

    path.write_text(json.dumps(metadata).ljust(1024**2))
    assert Provider(settings).metadata["issuer"] == issuer
    path.write_text(json.dumps(metadata).ljust(1024**2 + 1))
    with pytest.raises(Unavailable, match="its answer is larger than 1"):
        Provider(settings)
