"""NVFlare jobs made from the example, and the environment that has the real package."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from tests.support import needs
from tests.support.site import REPOSITORY

EXAMPLE = REPOSITORY / "examples/nvflare"


def job_folder(folder, apps=None, **meta):
    """`apps` says which of the example's each is a copy of."""
    for app, original in (apps or {"averager": "averager", "trainer": "trainer"}).items():
        shutil.copytree(EXAMPLE / original, folder / app)
    (folder / "meta.json").write_text(json.dumps(json.loads((EXAMPLE / "meta.json").read_text()) | meta))
    return folder


def export(folder, data, *clients):
    """Writes the jobs `stats`, `inside` and `outside`. The last runs its script as a process."""
    command = ["python3", "-B", "export.py", folder, data, *clients]
    here, env = Path(__file__).with_name("nvflare_jobs"), os.environ | {"PATH": path_with_nvflare()}
    subprocess.run(command, cwd=here, env=env, check=True)


def zipped(folder):
    """With one top folder, as NVFlare zips a job."""
    return Path(shutil.make_archive(str(folder), "zip", folder.parent, folder.name))


def path_with_nvflare():
    venv = Path(sys.prefix, "nvflare")
    if not (venv / ".installed").exists():
        needs.missing("NVFlare, from `make install`")
    return f"{venv / 'bin'}{os.pathsep}{os.environ['PATH']}"
