import os
import shlex
import subprocess
import zlib
from abc import ABC, abstractmethod
from contextlib import suppress
from pathlib import Path

from rota.errors import InvalidInput, Unavailable
from rota.home import EXIT_ALREADY_SERVED, EXIT_BAD_SETTINGS, Home

_UNIT = """\
[Unit]
Description=Rota's server for {home}
ConditionPathExists={script}
{on_host}StartLimitIntervalSec=0

[Service]
Type=notify
ExecStart=:/bin/sh "{quoted_script}" --for systemd
# A migration of the database may take long.
TimeoutStartSec=infinity
Restart=on-failure
RestartSec=5
RestartPreventExitStatus={fatal_codes}
# Tasks outlive the server, and what happens to one of them is no reason to stop it.
KillMode=process
OOMPolicy=continue
TasksMax=infinity

[Install]
WantedBy=default.target
"""


class Manager(ABC):
    """A manager's methods raise Unavailable, with its own message, when it refuses."""

    def __init__(self, home: Path, host: str | None) -> None:
        if not str(home).isprintable():
            raise InvalidInput("a service manager cannot name this home; move it to a plainer path")
        self._home, self._host = home, host
        self._script = str(home / Home(home).start_script.name)
        self._name = f"rota-{zlib.crc32(os.fsencode(home)):08x}"

    @abstractmethod
    def install(self) -> None: ...

    @abstractmethod
    def remove(self) -> None: ...

    @abstractmethod
    def problem(self) -> str | None:
        """Returns what would keep the manager from starting the server, if anything."""

    @abstractmethod
    def describe(self) -> str: ...

    @abstractmethod
    def start(self) -> bool:
        """Returns whether it can start the server on request."""

    @abstractmethod
    def stop(self) -> None: ...


class Systemd(Manager):
    @property
    def _unit(self) -> Path:
        settings = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
        return settings / f"systemd/user/{self._name}.service"

    def install(self) -> None:
        _systemctl("daemon-reload")
        # Without lingering, systemd would end the server's tasks at the user's last logout.
        if not _lingers():
            _run("loginctl", "--no-ask-password", "enable-linger", str(os.getuid()))
        script = self._script.replace("%", "%%")
        unit = _UNIT.format(
            home=f"{self._home}/".replace("%", "%%"),
            script=script,
            quoted_script=script.replace("\\", "\\\\").replace('"', '\\"'),
            # Hosts that share a home share the user's units too.
            on_host=f"ConditionHost={self._host}\n" if self._host else "",
            fatal_codes=f"{EXIT_BAD_SETTINGS} {EXIT_ALREADY_SERVED}",
        )
        _write(self._unit, unit.encode())
        _systemctl("enable", str(self._unit))

    def remove(self) -> None:
        # The manager may be out of reach, as from another host, and the files are all that starts it.
        for path in (self._unit.parent / "default.target.wants" / self._unit.name, self._unit):
            path.unlink(missing_ok=True)
        with suppress(Unavailable):
            _systemctl("stop", self._unit.name)
            _systemctl("daemon-reload")

    def problem(self) -> str | None:
        if _systemctl("show", "--value", "--property=UnitFileState", self._unit.name).strip() != "enabled":
            return f"the systemd unit {self._unit.name} is not enabled"
        return None if _lingers() else "lingering is off, so systemd ends your tasks when you log out"

    def describe(self) -> str:
        return f"systemd starts the server at boot, as the user unit {self._unit.name}"

    def start(self) -> bool:
        _systemctl("start", self._unit.name)
        return True

    def stop(self) -> None:
        _systemctl("stop", self._unit.name)


class Launchd(Manager):
    @property
    def _agent(self) -> Path:
        return Path.home() / f"Library/LaunchAgents/{self._name}.plist"

    @property
    def _target(self) -> str:
        return f"gui/{os.getuid()}/{self._name}"

    def install(self) -> None:
        import plistlib

        _run("launchctl", "enable", self._target)
        agent = {
            "Label": self._name,
            "ProgramArguments": ["/bin/sh", self._script, "--for", "launchd"],
            "RunAtLoad": True,
            "KeepAlive": {"SuccessfulExit": False},
            # Tasks outlive the server, and must not be throttled as background work is.
            "AbandonProcessGroup": True,
            "ProcessType": "Interactive",
        }
        _write(self._agent, plistlib.dumps(agent))

    def remove(self) -> None:
        self._agent.unlink(missing_ok=True)
        with suppress(Unavailable):
            self.stop()

    def problem(self) -> str | None:
        return None if self._agent.exists() else f"{self._agent} is gone"

    def describe(self) -> str:
        return f"launchd starts the server at login, as the agent {self._name}"

    def start(self) -> bool:
        try:
            _run("launchctl", "kickstart", self._target)
        except Unavailable:
            _run("launchctl", "bootstrap", f"gui/{os.getuid()}", str(self._agent))
        return True

    def stop(self) -> None:
        _run("launchctl", "bootout", self._target)


class Cron(Manager):
    def install(self) -> None:
        if "%" in self._script:
            raise Unavailable("it takes the % in the home's path for the end of a line")
        self._store([*self._others(), f"@reboot /bin/sh {shlex.quote(self._script)} --detach # {self._name}"])

    def remove(self) -> None:
        self._store(self._others())

    def problem(self) -> str | None:
        return "its line is gone from your crontab" if self._others() == self._lines() else None

    def describe(self) -> str:
        return "cron starts the server at boot, by a line in your crontab"

    def start(self) -> bool:
        return False

    def stop(self) -> None:
        """Cron does not watch what it has started."""

    def _lines(self) -> list[str]:
        try:
            return _run("crontab", "-l").splitlines()
        except Unavailable as error:
            # crontab's exit code is the same when it cannot read the table, whose lines would then be lost.
            if "no crontab for" in str(error) or "No such file" in str(error):
                return []
            raise

    def _others(self) -> list[str]:
        return [line for line in self._lines() if not line.endswith(f" # {self._name}")]

    def _store(self, lines: list[str]) -> None:
        _run("crontab", "-", text="".join(f"{line}\n" for line in lines))


MANAGERS: dict[str, type[Manager]] = {"systemd": Systemd, "launchd": Launchd, "cron": Cron}


def _systemctl(*arguments: str) -> str:
    return _run("systemctl", "--user", *arguments)


def _lingers() -> bool:
    with suppress(Unavailable):
        linger = _run("loginctl", "show-user", "--value", "--property=Linger", str(os.getuid()))
        return linger.strip() == "yes"
    return False


def _run(*command: str, text: str = "") -> str:
    # Under `su` and cron, nothing says where the user's own systemd listens.
    env = {"XDG_RUNTIME_DIR": f"/run/user/{os.getuid()}", **os.environ, "LC_ALL": "C"}
    try:
        ended = subprocess.run(command, input=os.fsencode(text), capture_output=True, env=env)
    except OSError:
        raise Unavailable(f"this machine has no `{command[0]}`") from None
    if ended.returncode:
        stderr = " ".join(ended.stderr.decode(errors="replace").split())
        raise Unavailable(f"`{shlex.join(command)}` failed: {stderr or f'exit code {ended.returncode}'}")
    return os.fsdecode(ended.stdout)


def _write(path: Path, content: bytes) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    except OSError as error:
        raise Unavailable(f"cannot write {path}: {error.strerror}") from None
