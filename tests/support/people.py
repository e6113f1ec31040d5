"""A site's users, as its owner sets them up."""

import rota
from tests.support.http import request
from tests.support.site import Site


def call(site, method, path, body=None):
    """As the owner, and it must work."""
    status, answer = request(site, method, f"/api/v1{path}", body)
    assert status < 300, answer
    return answer


def set_queue(site, name, **settings):
    call(site, "PUT", f"/queues/{name}", {"changes": settings})


class Person:
    """They use the site as its owner does, with a token of their own."""

    submit, run, cli, json = Site.submit, Site.run, Site.cli, Site.json

    def __init__(self, site, name, account=None, **roles):
        """`roles` go by queue."""
        known = name in {user["name"] for user in call(site, "GET", "/users")}
        call(site, "PATCH" if known else "POST", f"/users/{name}", account or {})
        for queue, role in roles.items():
            call(site, "PUT", f"/queues/{queue}/members/{name}/{role}")
        self.name, self.address, self.job_defaults, self._site = name, site.address, site.job_defaults, site
        self.token = call(site, "POST", "/tokens", {"name": "test", "user": name})["token"]
        self.client = rota.Client(self.address.url, self.token)

    def start_cli(self, *arguments, **options):
        return self._site.start_cli(
            *arguments, env={"ROTA_URL": self.address.url, "ROTA_TOKEN": self.token}, **options
        )
