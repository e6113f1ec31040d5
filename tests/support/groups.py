"""Runs the scripts in `stock_scripts/groups`, each of whose processes reports its rank and a gradient."""

import re
import shutil

from tests.support.site import REPOSITORY, finished, output
from tests.support.stock import PATIENCE, SCRIPTS

OFFLINE = {"HF_HUB_OFFLINE": "1", "JAX_PLATFORMS": "cpu", "TPU_SKIP_MDS_QUERY": "1"}
"""JAX would otherwise ask a cloud's metadata server, on a machine with TPUs."""
RECIPES = dict(
    re.findall(r"```yaml\n# (\w+)\.yaml\n(.*?)```", (REPOSITORY / "docs/recipes.md").read_text(), re.DOTALL)
)


def write_project(folder, script, recipe):
    """Returns a job file of the page of recipes, beside that script."""
    folder.mkdir()
    shutil.copy(SCRIPTS / f"groups/{script}.py", folder / "train.py")
    (folder / "job.yaml").write_text(RECIPES[recipe])
    return folder / "job.yaml"


def ranks_of(job):
    """The rank, size of the group, local rank and gradient of each process, once the job has succeeded."""
    finished(job.wait(PATIENCE))
    reports = re.findall(r"rank (\d+) of (\d+), local rank (\d+), gradient ([\d.]+)", output(job))
    return sorted(tuple(map(float, report)) for report in reports)


def one_group(tasks, processes):
    """A process's own gradient is its rank plus one, so only an average over all gives this one."""
    size = tasks * processes
    return [(rank, size, rank % processes, (size + 1) / 2) for rank in range(size)]
