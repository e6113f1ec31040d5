"""`python -m tests.faults`: a fault run, as docs/faults.md describes it."""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

from tests.faults.rigs import RIGS
from tests.faults.runs import run
from tests.faults.strikes import DECKS


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.faults")
    parser.add_argument("--on", choices=RIGS, default="sqlite")
    parser.add_argument("--faults", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--minutes", type=float, default=60, help="fail if the faults take longer")
    options = parser.parse_args()
    folder = Path(tempfile.mkdtemp(prefix="rota-faults-")).resolve()
    print(f"seed {options.seed}, on {options.on}, in {folder}", flush=True)
    with RIGS[options.on](folder, small_disk=True) as rig:
        result = run(rig, DECKS[options.on], options.faults, options.seed, 60 * options.minutes)
        print(result, flush=True)
        if result.problems:
            shutil.copytree(
                folder / "disk/storage/jobs", folder / "jobs", ignore=shutil.ignore_patterns("*.door")
            )
            (folder / "jobs.json").write_text(result.evidence.as_json())
    if result.problems:
        sys.exit(f"the faults, the servers' logs and the jobs are in {folder}")
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
