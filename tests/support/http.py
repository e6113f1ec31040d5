"""Plain HTTP to a site, for what the SDK would never send."""

import http.client
import json
from contextlib import closing


def request(site, method, path, body=None, **headers):
    """The status and the JSON. A header that is None is left out."""
    defaults = {"Authorization": f"Bearer {site.token}", "Content-Type": "application/json"}
    given = defaults | {name.replace("_", "-"): value for name, value in headers.items()}
    payload = body if body is None or isinstance(body, bytes) else json.dumps(body)
    with closing(
        http.client.HTTPConnection(site.address.url.removeprefix("http://"), timeout=60)
    ) as connection:
        connection.request(method, path, payload, {name: value for name, value in given.items() if value})
        response = connection.getresponse()
        content = response.read().decode()
        is_json = content and "json" in response.getheader("Content-Type", "")
        return response.status, json.loads(content) if is_json else content
