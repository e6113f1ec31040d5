from typing import Annotated

from rota.spec.cluster import AbsolutePath
from rota.spec.fields import Cpu, Line, Section, Size, whole_number


class LocalSettings(Section):
    cpu: Cpu | None = None
    memory: Size | None = None
    gpu: Annotated[int, whole_number(0, 1024)] | None = None
    gpu_model: Line | None = None
    trusted_users: bool = False
    """Everybody's tasks run as the server's own user, and can read all that it can."""
    task_folder: AbsolutePath = "/var/lib/rota-tasks"
    """This folder holds the files of tasks that run as other users, who cannot enter the home."""
