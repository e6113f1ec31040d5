"""Builds the web console into the package. Without Node.js, Rota is installed without it."""

import shutil
import subprocess
import tempfile
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

BUILT = "src/rota/api/console/built"
_GENERATED = ("node_modules", ".cache", "schema.d.ts")


class ConsoleHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict) -> None:
        sources, built = Path(self.root, "console"), Path(self.root, BUILT)
        try:
            if not _is_current(built, sources):
                _build(sources, built)
        except (OSError, subprocess.SubprocessError) as error:
            self.app.display_warning(f"The console is left out. It takes Node.js 20.19 and npm: {error}")
        else:
            build_data["artifacts"].append(f"/{BUILT}")


def _is_current(built: Path, sources: Path) -> bool:
    index, files = built / "index.html", [*sources.glob("*"), *sources.glob("src/**/*")]
    changed = (each.stat().st_mtime for each in files if each.is_file() and each.name not in _GENERATED)
    return index.exists() and index.stat().st_mtime >= max(changed, default=0)


def _build(sources: Path, built: Path) -> None:
    """In a copy, which leaves a contributor's node_modules alone."""
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(sources, folder, ignore=shutil.ignore_patterns(*_GENERATED), dirs_exist_ok=True)
        for step in (["ci", "--omit=dev"], ["run", "build", "--", "--outDir", str(built)]):
            subprocess.run(["npm", *step], cwd=folder, check=True, timeout=600)
