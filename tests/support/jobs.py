"""Jobs as the pure packages and the store take them."""

import os

from rota.lifecycle.model import Job
from rota.spec.loading import load_job
from rota.spec.yaml.document import document_of


def job_of(keys, owner="alice", id=None):
    spec = load_job(document_of(keys, "job")).spec
    id = id or f"j{os.urandom(5).hex()}"
    return Job(id, spec.name, owner, spec.queue, spec.priority, spec.labels, spec, 1.0, timeout=spec.timeout)
