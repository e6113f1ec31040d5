from typing import Annotated

from pydantic import AfterValidator

from rota.spec.fields import matching

_NAME = r"[A-Za-z0-9]([-A-Za-z0-9]{0,61}[A-Za-z0-9])?(\.[A-Za-z0-9]([-A-Za-z0-9]{0,61}[A-Za-z0-9])?){0,15}"
_HOST_AND_PORT = rf"({_NAME}|\[[0-9a-fA-F:.]{{2,45}}\]):[0-9]{{1,5}}"


def split(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    return host.strip("[]"), int(port)


def _has_a_port(address: str) -> str:
    if not 0 < split(address)[1] < 65536:
        raise ValueError("its port must be from 1 to 65535")
    return address.lower()


Domain = Annotated[str, matching(_NAME, "a domain such as north.example.org"), AfterValidator(str.lower)]
HostAndPort = Annotated[
    str, matching(_HOST_AND_PORT, "HOST:PORT, such as north.example.org:7447"), AfterValidator(_has_a_port)
]
