import pytest


@pytest.fixture(autouse=True)
def _no_personal_git_settings(tmp_path_factory, monkeypatch):
    """The developer's global excludes would change what a snapshot holds."""
    folder = tmp_path_factory.mktemp("settings")
    (folder / "gitconfig").write_text(
        '[user]\nname = t\nemail = t@example.org\n[protocol "file"]\nallow = always\n'
    )
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(folder / "gitconfig"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(folder))
