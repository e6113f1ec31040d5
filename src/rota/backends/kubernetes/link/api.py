"""Requests to the API server. The official client reads the credentials, and does no more."""

import asyncio
import json
import os
import ssl
import time
from collections import Counter
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import aiohttp
from kubernetes import config
from kubernetes.client.configuration import Configuration
from pydantic_core import to_json
from yarl import URL

from rota.backends.kubernetes.settings import Manifest
from rota.errors import InvalidInput, Unavailable

_ACCOUNT_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
_TIMEOUT = aiohttp.ClientTimeout(total=30, sock_connect=5)
_LONGEST_EVENT = 8 * 1024**2
_AT_ONCE = 32
_EVENTS_PAUSE = 0.1
_UNREAD = {"Accept": "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1, application/json"}
"""Asks for the shortest answer."""
_PLURALS = {"NetworkPolicy": "networkpolicies"}
NETWORK_ERRORS = (aiohttp.ClientError, TimeoutError, ConnectionError)


class Unreachable(Unavailable):
    """No answer, or none that says anything about the request. It may have been carried out."""


class TimedOut(Unreachable):
    """No answer came in time."""


class Rejected(Unavailable):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.http_status = status


def failure(status: int, body: bytes) -> Unavailable:
    try:
        message = str(json.loads(body)["message"])
    except (ValueError, KeyError, TypeError):
        message = body.decode(errors="replace").strip() or f"status {status}"
    message = " ".join(message.split())[:1000]
    # A webhook that fails is a rejection too. A conflict is a race, as between pods for a quota.
    is_passing = (status >= 500 and "webhook" not in message) or (
        status == 409 and "already exists" not in message
    )
    if is_passing or status in (401, 408, 429):
        return Unreachable(f"Kubernetes cannot serve requests now: {message}")
    return Rejected(status, message)


def unreachable(error: BaseException) -> Unreachable:
    cause = getattr(error, "os_error", error)
    detail = os.strerror(cause.errno) if isinstance(cause, ConnectionError) and cause.errno else str(cause)
    kind = TimedOut if isinstance(error, TimeoutError) else Unreachable
    return kind(f"Kubernetes does not answer: {detail or 'timed out'}")


def path_of(manifest: Manifest) -> str:
    """Of the collection that it belongs to."""
    version, kind = manifest["apiVersion"], manifest["kind"]
    namespace = manifest["metadata"].get("namespace")
    within = f"/namespaces/{namespace}" if namespace else ""
    return (
        f"/{'apis' if '/' in version else 'api'}/{version}{within}/{_PLURALS.get(kind, kind.lower() + 's')}"
    )


def pod_path(namespace: str, name: str) -> str:
    return f"/api/v1/namespaces/{namespace}/pods/{name}"


class Credentials:
    """From KUBECONFIG if that is set, else the pod's service account, else ~/.kube/config."""

    def __init__(self, context: str | None) -> None:
        self._given: Any = Configuration()
        loaders: Any = config
        try:
            if "KUBERNETES_SERVICE_HOST" in os.environ and not os.environ.get("KUBECONFIG"):
                loaders.load_incluster_config(self._given)
                self.namespace = _ACCOUNT_NAMESPACE.read_text().strip()
            else:
                loaders.load_kube_config(context=context, client_configuration=self._given)
                contexts, current = loaders.list_kube_config_contexts()
                chosen = next((each for each in contexts if each["name"] == context), current)
                self.namespace = chosen["context"].get("namespace") or "default"
        except Exception as error:  # It raises whatever its YAML parser and the file system do.
            raise InvalidInput(f"cannot read the cluster's credentials; check KUBECONFIG: {error}") from None
        self._headers: tuple[int | None, dict[str, str]] = None, {}
        self.host: str = self._given.host.rstrip("/")
        self.tls = ssl.create_default_context(cafile=self._given.ssl_ca_cert)
        if not self._given.verify_ssl:
            self.tls.check_hostname, self.tls.verify_mode = False, ssl.CERT_NONE
        if self._given.cert_file:
            self.tls.load_cert_chain(self._given.cert_file, self._given.key_file)
        self.options = {"proxy": self._given.proxy, "server_hostname": self._given.tls_server_name}

    def headers(self) -> dict[str, str]:
        """It may run the kubeconfig's plug-in, to renew a token. Asking costs as much as a request does."""
        if (second := int(time.monotonic())) != self._headers[0]:
            given = self._given.auth_settings().values()
            self._headers = second, {each["key"]: each["value"] for each in given if each["value"]}
        return self._headers[1]


class Api:
    """Make and use it on one event loop."""

    def __init__(self, credentials: Credentials) -> None:
        self._credentials = credentials
        self._turns = asyncio.Semaphore(_AT_ONCE)
        self._events_turn = asyncio.Lock()
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=credentials.tls, limit=0),
            read_bufsize=_LONGEST_EVENT,
            headers={"User-Agent": "rota"},
        )
        self.calls: Counter[str] = Counter()
        """How many requests have been made, by method."""

    async def close(self) -> None:
        await self._session.close()

    async def call(self, method: str, path: str, body: object = None, /, **query: str) -> Any:
        kind = "application/strategic-merge-patch+json" if method == "PATCH" else "application/json"
        return await self._send(method, path, body, query, kind)

    async def patch(self, path: str, change: Manifest) -> None:
        """Lists are replaced whole. Custom kinds take no other patch."""
        await self._send("PATCH", path, change, {}, "application/merge-patch+json")

    async def create(self, manifest: Manifest, path: str | None = None) -> None:
        """Names hold the job's id, so one that is taken is this very object."""
        path, query = path or path_of(manifest), {"fieldValidation": "Strict"}
        try:
            async with (
                self._turns,
                self._request("POST", path, query, _TIMEOUT, to_json(manifest), _UNREAD) as response,
            ):
                await response.read()
        except Rejected as error:
            if error.http_status != 409:
                raise

    async def events_of(self, namespace: str, name: str) -> list[Manifest]:
        """One at a time. Each is a scan, and many pods are slow when the API server is busy already."""
        path, about = f"/api/v1/namespaces/{namespace}/events", f"involvedObject.name={name}"
        async with self._events_turn:
            await asyncio.sleep(_EVENTS_PAUSE)
            return list((await self.call("GET", path, fieldSelector=about))["items"])

    async def create_namespace(self, name: str) -> None:
        metadata = {"name": name, "labels": {"app.kubernetes.io/managed-by": "rota"}}
        await self.create({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})

    async def delete(self, path: str, **options: object) -> None:
        try:
            await self.call("DELETE", path, {"propagationPolicy": "Background", **options})
        except Rejected as error:
            if error.http_status != 404:
                raise

    async def may_exist(self, path: str) -> bool:
        """Asked as a dry run of its deletion, since Rota may not read Secrets."""
        try:
            await self.call("DELETE", path, {"dryRun": ["All"]})
        except Rejected as error:
            return error.http_status != 404
        return True

    @asynccontextmanager
    async def stream(self, path: str, silence: float, /, **query: str) -> AsyncIterator[aiohttp.StreamReader]:
        """It counts as broken after `silence` seconds with no data."""
        async with self._request(
            "GET", path, query, aiohttp.ClientTimeout(sock_connect=5, sock_read=silence)
        ) as response:
            yield response.content

    async def socket(
        self, path: str, query: list[tuple[str, str]], protocol: str, heartbeat: float | None = 30
    ) -> Any:
        """A heartbeat would end one whose reader only takes its time."""
        self.calls["EXEC"] += 1
        options: Any = self._credentials.options
        try:
            async with self._turns, asyncio.timeout(_TIMEOUT.total):
                return await self._session.ws_connect(
                    URL(self._credentials.host + path).with_query(query),
                    protocols=[protocol],
                    headers=self._credentials.headers(),
                    heartbeat=heartbeat,
                    **options,
                )
        except aiohttp.WSServerHandshakeError as error:
            advice = "; see `rota doctor`" if error.status == 403 else ""
            raise failure(
                error.status, f"cannot reach into the pod (status {error.status}){advice}".encode()
            ) from None
        except NETWORK_ERRORS as error:
            raise unreachable(error) from None

    async def _send(self, method: str, path: str, body: object, query: Mapping[str, str], kind: str) -> Any:
        data = None if body is None else to_json(body)
        async with (
            self._turns,
            self._request(method, path, query, _TIMEOUT, data, {"Content-Type": kind}) as response,
        ):
            return await response.json(content_type=None)

    @asynccontextmanager
    async def _request(
        self,
        method: str,
        path: str,
        query: Mapping[str, str],
        timeout: aiohttp.ClientTimeout,
        data: bytes | None = None,
        own: Mapping[str, str] | None = None,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        self.calls[method] += 1
        headers = self._credentials.headers() | {"Content-Type": "application/json", **(own or {})}
        options: Any = self._credentials.options
        try:
            async with self._session.request(
                method,
                self._credentials.host + path,
                params=query,
                data=data,
                headers=headers,
                timeout=timeout,
                **options,
            ) as response:
                if response.status >= 300:
                    raise failure(response.status, await response.read())
                yield response
        except (*NETWORK_ERRORS, json.JSONDecodeError) as error:
            raise unreachable(error) from None
