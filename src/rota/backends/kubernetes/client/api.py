"""Sends requests to the API server. The official client is used only to read the credentials."""

import asyncio
import os
import ssl
import time
from collections import Counter
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from typing import Any

import aiohttp
from kubernetes import config
from kubernetes.client.configuration import Configuration
from pydantic_core import from_json, to_json
from yarl import URL

from rota.aio import gather_all
from rota.backends.kubernetes.settings import Manifest
from rota.errors import InvalidInput, Unavailable

_ACCOUNT_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
_TIMEOUT = aiohttp.ClientTimeout(total=30, sock_connect=5)
_MAX_EVENT_BYTES = 8 * 1024**2
_MAX_CONCURRENT = 32
_EVENTS_PAUSE = 0.1
_METADATA_ONLY = {"Accept": "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1, application/json"}
_PLURALS = {"NetworkPolicy": "networkpolicies"}
NETWORK_ERRORS = (aiohttp.ClientError, TimeoutError, ConnectionError)


class Unreachable(Unavailable):
    """The API server gave no usable answer, so the request may or may not have been carried out."""


class TimedOut(Unreachable):
    """No answer came in time."""


class Rejected(Unavailable):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.http_status = status


def failure(status: int, body: bytes) -> Unavailable:
    try:
        message = str(from_json(body)["message"])
    except (ValueError, KeyError, TypeError):
        message = body.decode(errors="replace").strip() or f"status {status}"
    message = " ".join(message.split())[:1000]
    # A webhook that fails is a rejection too. A conflict is a race, as between pods for a quota.
    is_race = status == 409 and "already exists" not in message
    if is_race or (status >= 500 and "webhook" not in message) or status in (401, 408, 429):
        return Unreachable(f"Kubernetes cannot serve requests now: {message}")
    return Rejected(status, message)


def unreachable(error: BaseException) -> Unreachable:
    cause = getattr(error, "os_error", error)
    detail = os.strerror(cause.errno) if isinstance(cause, ConnectionError) and cause.errno else str(cause)
    kind = TimedOut if isinstance(error, TimeoutError) else Unreachable
    return kind(f"Kubernetes does not answer: {detail or 'timed out'}")


def path_of(manifest: Manifest) -> str:
    version, kind = manifest["apiVersion"], manifest["kind"]
    namespace = manifest["metadata"].get("namespace")
    within = f"/namespaces/{namespace}" if namespace else ""
    plural = _PLURALS.get(kind, f"{kind.lower()}s")
    return f"/{'apis' if '/' in version else 'api'}/{version}{within}/{plural}"


def object_path(manifest: Manifest) -> str:
    return f"{path_of(manifest)}/{manifest['metadata']['name']}"


def pod_path(namespace: str, name: str) -> str:
    return f"/api/v1/namespaces/{namespace}/pods/{name}"


class Credentials:
    """Reads KUBECONFIG if that is set, else the pod's service account, else ~/.kube/config."""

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
        except Exception as error:  # The client raises whatever its YAML parser and the file system do.
            raise InvalidInput(f"cannot read the cluster's credentials; check KUBECONFIG: {error}") from None
        self._headers: tuple[int | None, dict[str, str]] = None, {}
        self.host: str = self._given.host.rstrip("/")
        self.tls = ssl.create_default_context(cafile=self._given.ssl_ca_cert)
        if not self._given.verify_ssl:
            self.tls.check_hostname, self.tls.verify_mode = False, ssl.CERT_NONE
        if self._given.cert_file:
            self.tls.load_cert_chain(self._given.cert_file, self._given.key_file)
        self.options: Any = {"proxy": self._given.proxy, "server_hostname": self._given.tls_server_name}

    def headers(self) -> dict[str, str]:
        """Returns the auth headers, cached for a second, since renewing a token may run a plug-in."""
        if (second := int(time.monotonic())) != self._headers[0]:
            given = self._given.auth_settings().values()
            self._headers = second, {each["key"]: each["value"] for each in given if each["value"]}
        return self._headers[1]


class Api:
    """Pools connections to the API server. It must be made and used on one event loop."""

    def __init__(self, credentials: Credentials) -> None:
        self._credentials = credentials
        self._slots = asyncio.Semaphore(_MAX_CONCURRENT)
        self._events_lock = asyncio.Lock()
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=credentials.tls, limit=0),
            read_bufsize=_MAX_EVENT_BYTES,
            headers={"User-Agent": "rota"},
        )
        self.calls: Counter[str] = Counter()

    async def close(self) -> None:
        await self._session.close()

    async def call(self, method: str, path: str, body: object = None, /, **query: str) -> Any:
        kind = "application/strategic-merge-patch+json" if method == "PATCH" else "application/json"
        try:
            return from_json(await self._send(method, path, body, query, {"Content-Type": kind}))
        except ValueError as error:
            raise unreachable(error) from None

    async def patch(self, path: str, change: Manifest) -> None:
        """Sends a merge patch, which replaces lists whole. Custom kinds take no other."""
        await self._send("PATCH", path, change, {}, {"Content-Type": "application/merge-patch+json"})

    async def create(self, manifest: Manifest, path: str | None = None) -> None:
        """Creates an object unless it exists. Names hold a job's id, so a taken name is this very object."""
        with _ignoring(409):
            query = {"fieldValidation": "Strict"}
            await self._send("POST", path or path_of(manifest), manifest, query, _METADATA_ONLY)

    async def create_all(self, manifests: Iterable[Manifest]) -> None:
        await gather_all(map(self.create, manifests))

    async def delete_all(self, manifests: Iterable[Manifest]) -> None:
        await gather_all(self.delete(object_path(each)) for each in manifests)

    async def events_of(self, namespace: str, name: str) -> list[Manifest]:
        """Lists an object's events, one call at a time, since each is a scan that loads the API server."""
        path, about = f"/api/v1/namespaces/{namespace}/events", f"involvedObject.name={name}"
        async with self._events_lock:
            await asyncio.sleep(_EVENTS_PAUSE)
            return list((await self.call("GET", path, fieldSelector=about))["items"])

    async def create_namespace(self, name: str) -> None:
        metadata = {"name": name, "labels": {"app.kubernetes.io/managed-by": "rota"}}
        await self.create({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})

    async def delete(self, path: str, **options: object) -> None:
        with _ignoring(404):
            await self.call("DELETE", path, {"propagationPolicy": "Background", **options})

    async def find(self, path: str) -> Manifest | None:
        with _ignoring(404):
            return dict(await self.call("GET", path))
        return None

    async def uid_of(self, path: str) -> str | None:
        """Finds a Secret, which Rota may not read, by a dry run of its deletion."""
        with _ignoring(404):
            answer = await self.call("DELETE", path, {"dryRun": ["All"]})
            return str(answer.get("details", answer["metadata"])["uid"])
        return None

    async def may_exist(self, path: str) -> bool:
        try:
            return await self.uid_of(path) is not None
        except Rejected:
            return True

    @asynccontextmanager
    async def stream(self, path: str, silence: float, /, **query: str) -> AsyncIterator[aiohttp.StreamReader]:
        """Streams a response, and fails after `silence` seconds with no data."""
        timeout = aiohttp.ClientTimeout(sock_connect=5, sock_read=silence)
        async with self._request("GET", path, query, timeout) as response:
            yield response.content

    async def socket(
        self, path: str, query: list[tuple[str, str]], protocol: str, heartbeat: float | None = 30
    ) -> Any:
        """Opens a WebSocket. Pass no `heartbeat` for a slow reader, which would miss the pings."""
        self.calls["EXEC"] += 1
        try:
            async with self._slots, asyncio.timeout(_TIMEOUT.total):
                return await self._session.ws_connect(
                    URL(self._credentials.host + path).with_query(query),
                    protocols=[protocol],
                    headers=self._credentials.headers(),
                    heartbeat=heartbeat,
                    **self._credentials.options,
                )
        except aiohttp.WSServerHandshakeError as error:
            advice = "; see `rota doctor`" if error.status == 403 else ""
            message = f"cannot reach into the pod (status {error.status}){advice}"
            raise failure(error.status, message.encode()) from None
        except NETWORK_ERRORS as error:
            raise unreachable(error) from None

    async def _send(
        self, method: str, path: str, body: object, query: Mapping[str, str], headers: Mapping[str, str]
    ) -> bytes:
        data = None if body is None else to_json(body)
        async with self._slots, self._request(method, path, query, _TIMEOUT, data, headers) as response:
            return await response.read()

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
        url, options = self._credentials.host + path, self._credentials.options
        try:
            async with self._session.request(
                method, url, params=query, data=data, headers=headers, timeout=timeout, **options
            ) as response:
                if response.status >= 300:
                    raise failure(response.status, await response.read())
                yield response
        except NETWORK_ERRORS as error:
            raise unreachable(error) from None


@contextmanager
def _ignoring(http_status: int) -> Iterator[None]:
    try:
        yield
    except Rejected as error:
        if error.http_status != http_status:
            raise
