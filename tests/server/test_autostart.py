"""`rota server enable`. Stand-ins for the managers run what Rota gave them; systemd checks the unit."""

import json
import os
import plistlib
import subprocess
import sys

import pytest

from rota.client import autostart, personal
from rota.errors import Unavailable
from rota.home import Home
from tests.support import needs
from tests.support.site import finished, reaches

pytestmark = pytest.mark.slow

_STAND_INS = {
    "systemctl": """
        unit=$(echo ~/.config/systemd/user/*.service)
        case $2 in
        show) [ -e "$unit" ] && echo enabled;;
        start) eval "flock -no ~/started $(sed -n 's/^ExecStart=://p' "$unit")" >/dev/null 2>&1 & ;;
        esac""",
    "loginctl": """
        case "$*" in
        *enable-linger*) [ ! -e ~/forbidden ] && touch ~/linger;;
        *) [ -e ~/linger ] && echo yes;;
        esac""",
    "crontab": 'if [ "$1" = -l ]; then cat ~/crontab; else cat >~/crontab; fi',
    "launchctl": 'echo "$1" >>~/launchctl',
}


@pytest.fixture(autouse=True)
def _own_managers(tmp_path, monkeypatch):
    (folder := tmp_path / "managers").mkdir()
    for name, script in _STAND_INS.items():
        (folder / name).write_text(f"#!/bin/bash\n{script}\n")
        (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)


def test_systemd_runs_the_server_through_an_upgrade_until_it_is_disabled(fresh, tmp_path):
    gate = fresh.gate()
    job = reaches(fresh.submit(gate.wait), "running")
    assert "PGPASSWORD" in fresh.cli("server", "enable", "--with", "systemd", env={"PGPASSWORD": "x"}).stderr
    (unit,) = tmp_path.glob(".config/systemd/user/*.service")
    verifying = [needs.program("systemd-analyze"), "--user", "verify", unit]
    verdict = subprocess.run(
        verifying, env={"XDG_RUNTIME_DIR": str(tmp_path)}, capture_output=True, text=True
    )
    assert (verdict.returncode, unit.name in verdict.stderr) == (0, False), verdict.stderr
    assert (fresh.address.started_by, fresh.json("server", "status")["starts_with"]) == ("systemd",) * 2

    old, script = fresh.address, fresh.home.start_script
    script.write_text(script.read_text().replace(sys.executable, "/an/older/python"))
    fresh.home.server_lock.write_text(json.dumps(old._asdict() | {"version": "0.0.1"}) + "\n")
    assert (fresh.address.started_by, fresh.address.pid != old.pid) == ("systemd", True)
    assert "PGPASSWORD=x" in script.read_text()
    assert script.stat().st_mode & 0o077 == 0
    (tmp_path / "linger").unlink()
    assert "lingering is off" in autostart.examine(fresh.home)["message"]

    fresh.cli("server", "disable")
    assert (unit.exists(), script.exists(), fresh.address.started_by) == (False, False, None)
    gate.open()
    assert finished(job)["attempt"] == 1


@pytest.mark.skipif(sys.platform == "darwin", reason="launchd is the default there")
def test_without_lingering_cron_starts_the_server_and_keeps_the_users_own_lines(tmp_path):
    (tmp_path / "forbidden").touch()
    (crontab := tmp_path / "crontab").write_text("0 * * * * mine\n")
    (home := Home(tmp_path / "it's a $home")).create()
    for _ in range(2):
        autostart.enable(home, None)
    mine, line = crontab.read_text().splitlines()
    try:
        subprocess.run(line.removeprefix("@reboot "), shell=True, env={}, check=True)
        assert home.address()
    finally:
        personal.stop(home)
    moved = Home(home.path.rename(tmp_path / "moved"))
    assert "moved or copied" in autostart.examine(moved)["message"]
    autostart.disable(moved)
    assert crontab.read_text().splitlines() == [mine]
    (tmp_path / "managers/crontab").write_text("#!/bin/sh\necho you may not >&2; exit 1")
    with pytest.raises(Unavailable, match=r"(?s)enable-linger.*you may not.*rota server start"):
        autostart.enable(moved, None)


def test_launchd_gets_an_agent_that_it_will_not_restart_in_vain(tmp_path):
    (home := Home(tmp_path / "Application Support/rota")).create()
    home.config.write_text("not a setting: 1")
    autostart.enable(home, "launchd")
    (path,) = tmp_path.glob("Library/LaunchAgents/*.plist")
    agent = plistlib.loads(path.read_bytes())
    assert (agent["Label"], agent["KeepAlive"]) == (path.stem, {"SuccessfulExit": False})
    assert (
        "not a setting"
        in subprocess.run(agent["ProgramArguments"], check=True, capture_output=True).stderr.decode()
    )
    autostart.disable(home)
    assert (path.exists(), (tmp_path / "launchctl").read_text().split()) == (False, ["enable", "bootout"])
