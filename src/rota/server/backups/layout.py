"""Names the members of a backup, which is a gzipped tar that is written and read in this order."""

import re

FORMAT = 2
ABOUT = "rota-backup.json"
KEY = "secret.key"
DATABASE = "rota.db"
"""The copy is SQLite whichever database the site has, so that a later Rota can migrate it."""

_JOB = r"jobs/\w\w/(?P<job>\w+)"
_TASK = r"\d+\.[\w-]+"
BLOB = re.compile(r"blobs/[0-9a-f]{2}/(?P<digest>[0-9a-f]{64})")
LOG = re.compile(rf"{_JOB}/{_TASK}/(log|points|times)")
PODS_OUTPUTS = re.compile(rf"{_JOB}/outputs/{_TASK}\.\d+")
MARKER = re.compile(rf"{_JOB}/(receipt|volume)")
TASK_FILE = re.compile(rf"(?P<folder>{_JOB}/(checkpoints|kept|{_TASK}/outputs))/(?P<path>.+)", re.DOTALL)
"""The pattern matches local tasks' files that are not yet blobs. `kept` holds their merged folders."""

END = "end.json"
"""The last member names the blobs that were purged while the backup was made."""
