import os
from pathlib import Path


def repository_of(folder: Path) -> Path | None:
    return next((parent for parent in (folder, *folder.parents) if is_repository(parent)), None)


def is_repository(folder: Path) -> bool:
    """In a worktree or a submodule, `.git` is a file. Git ignores a `.git` folder with no HEAD."""
    git = folder / ".git"
    # Another user's unreadable `.git` counts too, since what it ignores is then unknown.
    is_unreadable = os.path.isdir(git) and not os.access(git, os.X_OK)
    return os.path.isfile(git) or os.path.lexists(git / "HEAD") or is_unreadable


def git_environment() -> dict[str, str]:
    """Drops variables such as GIT_DIR, which a hook sets and which would select another repository."""
    names = (name for name in os.environ if not name.startswith("GIT_") or name.startswith("GIT_CONFIG_"))
    return {name: os.environ[name] for name in names}
