"""What a backup holds. It is a gzipped tar, written and read in one pass, in this order."""

import re

FORMAT = 2
ABOUT = "rota-backup.json"
KEY = "secret.key"
DATABASE = "rota.db"
"""SQLite, whichever database the site has, so that a later Rota migrates it as any other."""

_JOB = r"jobs/\w\w/(?P<job>\w+)"
_TASK = r"\d+\.[\w-]+"
BLOB = re.compile(r"blobs/[0-9a-f]{2}/(?P<digest>[0-9a-f]{64})")
LOG = re.compile(rf"{_JOB}/{_TASK}/(log|points)")
PODS_OUTPUTS = re.compile(rf"{_JOB}/outputs/{_TASK}\.\d+")
RECORD = re.compile(rf"{_JOB}/(receipt|volume)")
WRITTEN = re.compile(rf"(?P<folder>{_JOB}/(checkpoints|kept|{_TASK}/outputs))/(?P<path>.+)", re.DOTALL)
"""What local tasks wrote, and is not among the blobs. `kept` is their working folders, merged."""

END = "end.json"
"""Names the blobs that were purged while the backup was made."""
