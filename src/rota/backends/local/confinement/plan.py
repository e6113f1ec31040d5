from typing import NamedTuple


class Plan(NamedTuple):
    """A plan holds only plain values, since it is sent in a launch request."""

    method: str
    read: list[str]
    write: list[str]
    has_network: bool
    secrets: list[str]
    """No grant opens these files and folders of Rota's own."""
    variables: dict[str, str]
    """Programs are found with this PATH and HOME. A job's own could name any folder."""
    tunnel_ports: list[int]
    network_path: str
    """The supervisors of one attempt share their network through this path. No task can reach it."""
    has_gpus: bool
    project: str = ""
