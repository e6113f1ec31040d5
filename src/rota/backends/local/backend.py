"""The local backend."""

from collections.abc import Mapping, Sequence

from rota.backends.local import checkpoints
from rota.backends.local.machine import LocalSettings, detect
from rota.backends.local.rendering import render
from rota.backends.local.runner import LocalRunner
from rota.backends.ports import PortPool
from rota.backends.protocol import Rendering, Report, Review, WrittenArea
from rota.errors import Conflict
from rota.lifecycle.model import Job, output_order
from rota.scheduler.resources import WHOLE, Need, Node, need_of
from rota.spec.loading import LoadedJob
from rota.spec.models import NativeSpec
from rota.spec.problems import Problem
from rota.store.disk import remove_tree
from rota.store.layout import Layout
from rota.store.lease import Term
from rota.store.storage import Folder
from rota.store.written import FolderSource, Merged
from rota.text import format_bytes, plural
from rota.wire import Check, ServerImage


class LocalBackend:
    name = "local"
    inherits = True

    def __init__(self, settings: LocalSettings, storage: Folder) -> None:
        self._machine = detect(settings)
        self._nodes = [self._machine.node]
        self._storage = storage
        self._layout = Layout(storage.root)

    def lead(self, report: Report, term: Term) -> LocalRunner:
        return LocalRunner(self._machine, self._storage, report)

    def close(self) -> None:
        """It holds nothing."""

    def nodes(self) -> Sequence[Node]:
        return self._nodes

    def needs(self, spec: NativeSpec) -> Mapping[str, Need]:
        return {name: need_of(role) for name, role in spec.roles.items()}

    def review(self, job: Job, loaded: LoadedJob) -> Review:
        if job.spec.object:
            return Review([Problem(("object",), "needs a server with `backend: kubernetes`")])
        if job.spec.volumes:
            return Review(
                warnings=[Problem(("volumes",), "local processes see this machine's files instead")]
            )
        return Review()

    def preview(self, job: Job) -> Rendering:
        return render(job, self._layout, PortPool(), self._machine.devices)

    def written(self, job: Job, area: WrittenArea) -> Merged:
        return Merged(
            self._outputs(job) if area == "outputs" else [FolderSource(self._layout.checkpoints(job.id))]
        )

    def drop_outputs(self, job: Job) -> None:
        for source in self._outputs(job):
            remove_tree(source.folder)

    def copy_checkpoints(self, original: Job, clone: Job) -> list[str]:
        return checkpoints.copy(self._layout, original, clone)

    def forget(self, jobs: Sequence[Job]) -> None:
        """All of them is in the storage."""

    def examine(self) -> list[Check]:
        node = self._machine.node
        has = f"{plural(node.cpu / WHOLE, 'CPU')}, {format_bytes(node.memory)} and {plural(node.gpus, 'GPU')}"
        return [Check(name="machine", result="ok", message=has)]

    def requests(self) -> Mapping[str, int]:
        return {}

    def own_image(self, new: str | None) -> ServerImage:
        raise Conflict("this server is not deployed on Kubernetes; upgrade it with pip")

    def _outputs(self, job: Job) -> list[FolderSource]:
        return [
            FolderSource(self._layout.outputs(job.id, attempt, task), task, attempt)
            for attempt, task in output_order(job)
        ]
