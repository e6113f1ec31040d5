"""npm's `oidc-provider`, started for the tests, and as much of a browser as it takes to sign in there."""

import json
import socket
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import HTTPCookieProcessor, ProxyHandler, build_opener

from tests.support import needs
from tests.support.servers import free_ports
from tests.support.waiting import eventually

_FOLDER = Path(__file__).parent / "provider"


class Provider:
    def __init__(self, folder):
        node = needs.program("node")
        needs.module("authlib")
        if not (_FOLDER / "node_modules").exists():
            needs.missing("npm's oidc-provider, which `make install` fetches where there is npm")
        port, self.server_port = free_ports(2)
        self._accounts, self._file, secret = {}, folder / "accounts.json", folder / "client-secret"
        secret.write_text("a secret: with + odd characters\n")
        server_url = f"http://127.0.0.1:{self.server_port}"
        self.settings = {
            "issuer": f"http://127.0.0.1:{port}",
            "client_id": "rota",
            "client_secret_file": str(secret),
            "server_url": server_url,
        }
        arguments = [
            str(port),
            f"{server_url}/api/v1/login/sso/callback",
            secret.read_text().strip(),
            self._file,
        ]
        self._process = subprocess.Popen([node, _FOLDER / "provider.js", *arguments])

        def listens():
            assert self._process.poll() is None
            with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                return True

        eventually(listens, "the identity provider")

    def set_account(self, subject, name, *groups):
        self._accounts[subject] = {"preferred_username": name, "groups": groups}
        self._store()

    def delete_account(self, subject):
        del self._accounts[subject]
        self._store()

    @contextmanager
    def down(self, how="down"):
        """The provider answers 503, or 429 for tokens if it is "busy", and keeps what it has granted."""
        (mark := Path(f"{self._file}.{how}")).touch()
        try:
            yield
        finally:
            mark.unlink()

    def _store(self):
        (new := self._file.with_suffix(".new")).write_text(json.dumps(self._accounts))
        new.replace(self._file)

    def code_for(self, subject, url):
        """Signs in, consents, and reads the code off Rota's page."""
        browser = build_opener(ProxyHandler({}), HTTPCookieProcessor())
        for form in (None, {"prompt": "login", "login": subject, "password": "any"}, {"prompt": "consent"}):
            with browser.open(url, form and urlencode(form).encode()) as page:
                url, text = page.url, page.read().decode()
        assert "Paste this code" in text, text
        return text.split()[-1]

    def close(self):
        self._process.kill()
        self._process.wait()
