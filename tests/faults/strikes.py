"""The faults. Each returns whether it found something to strike, and leaves on `after` what ends it."""

import signal
from contextlib import suppress

import psutil

from tests.support.waiting import eventually

STEPS = (2, 90, 3600, 40 * 86400)


def kill_server(rig, dice, after):
    server = dice.choice(rig.servers)
    if server.process.poll() is not None or server.is_frozen:
        return False
    server.kill()
    if dice.random() < 0.5:
        server.start()  # Into the round's other faults.
    return True


def kill_leader(rig, dice, after):
    """It stays down until the other has taken over."""
    if not (leader := _leader(rig)):
        return False
    leader.kill()
    after.append(lambda: _await_takeover(rig, leader))
    return True


def freeze_leader(rig, dice, after):
    """It wakes up once the other has taken over."""
    if not (leader := _leader(rig)):
        return False
    leader.process.send_signal(signal.SIGSTOP)
    leader.is_frozen = True

    def thaw():
        _await_takeover(rig, leader)
        leader.process.send_signal(signal.SIGCONT)
        leader.is_frozen = False

    after.append(thaw)
    return True


def kill_launcher(rig, dice, after):
    return _kill_one(rig.processes("rota-launcher"), dice)


def kill_supervisor(rig, dice, after):
    return _kill_one(rig.processes("rota-supervisor"), dice)


def kill_standby(rig, dice, after):
    """A supervisor that waits for another run."""
    return _kill_one(rig.processes("rota-standby"), dice)


def kill_task(rig, dice, after):
    return _kill_one(rig.processes("bash"), dice)


def kill_task_in_pod(rig, dice, after):
    script = 'kill -KILL "$(cat "$ROTA_OUTPUT_DIR/../pid")" && echo killed'
    return any(
        rig.site.kubectl("exec", pod, "-c", "task", "--", "sh", "-c", script, check=False)
        for pod in _pods(rig, dice, "--field-selector=status.phase=Running")
    )


def delete_pod(rig, dice, after):
    for pod in _pods(rig, dice):
        if rig.site.kubectl("delete", pod, "--grace-period=1", "--wait=false", check=False):
            rig.deleted_pods.add(pod.removeprefix("pod/"))
            return True
    return False


def restart_postgres(rig, dice, after):
    if rig.postgres.start in after:
        return False
    # After SIGQUIT it has to recover, as from a crash.
    rig.postgres.stop(dice.choice([signal.SIGINT, signal.SIGQUIT]))
    after.insert(0, rig.postgres.start)
    return True


def fill_disk(rig, dice, after):
    rig.disk.leave_blocks(dice.choice([0, 0, 1, 5]))
    after.insert(0, rig.disk.make_room)
    return True


def use_up_inodes(rig, dice, after):
    rig.disk.leave_inodes(dice.choice([0, 1, 3, 8]))
    after.insert(0, rig.disk.make_room)
    return True


def step_clock_forward(rig, dice, after):
    rig.clock.step(dice.choice(STEPS))
    return True


def step_clock_back(rig, dice, after):
    """A back-off ends by the wall clock, so the step is taken back, or the run would wait it out."""
    rig.clock.step(-(seconds := dice.choice(STEPS)))
    after.append(lambda: rig.clock.step(seconds))
    return True


def break_a_rendering(rig, dice, after):
    return rig.arm("rendering")


def cut_off_a_rendering(rig, dice, after):
    return rig.arm("outage")


def break_a_pass_and_its_recovery(rig, dice, after):
    return rig.arm("recovery", "pass")


def break_the_threads(rig, dice, after):
    return rig.arm(*rig.threads)


def reboot(rig, dice, after):
    """Every process of the run is killed at once."""
    for process in _frozen(rig):
        with suppress(psutil.NoSuchProcess):
            process.kill()
    return True


def suspend(rig, dice, after):
    """Every process of the run stands still while the clock moves on."""
    frozen = _frozen(rig)
    rig.clock.step(dice.choice(STEPS))
    for process in frozen:
        with suppress(psutil.NoSuchProcess):
            process.resume()
    return True


_ANYWHERE = {kill_server: 2, fill_disk: 2, use_up_inodes: 2, step_clock_forward: 2, step_clock_back: 3}
_ANYWHERE |= dict.fromkeys(
    [break_a_rendering, cut_off_a_rendering, break_a_pass_and_its_recovery, break_the_threads], 1
)
_LOCAL = _ANYWHERE | {kill_launcher: 2, kill_supervisor: 5, kill_standby: 2, kill_task: 5}
_LOCAL |= {reboot: 1, suspend: 1}
DECKS = {
    "sqlite": _LOCAL,
    "postgres": _LOCAL | {restart_postgres: 2},
    "cluster": _ANYWHERE
    | {kill_server: 1, kill_leader: 1, freeze_leader: 1, restart_postgres: 2}
    | {delete_pod: 5, kill_task_in_pod: 4},
}
"""How often each fault is dealt before any is dealt again."""


def _frozen(rig):
    frozen = set()
    while moving := set(rig.processes()) - frozen:
        for process in moving:
            with suppress(psutil.NoSuchProcess):
                process.suspend()
        frozen |= moving
    return frozen


def _kill_one(processes, dice):
    for process in dice.sample(processes, len(processes)):
        with suppress(psutil.NoSuchProcess):
            process.kill()
            return True
    return False


def _pods(rig, dice, *only):
    names = rig.site.kubectl("get", "pods", "-l", "rota/attempt", "-o", "name", *only).split()
    return dice.sample(names, len(names))


def _leader(rig):
    """Only while both replicas answer."""
    statuses = [server.status() for server in rig.servers]
    leaders = (server for server, status in zip(rig.servers, statuses, strict=True) if status["leads"])
    return next(leaders, None) if all(statuses) else None


def _await_takeover(rig, leader):
    (other,) = (server for server in rig.servers if server is not leader)
    eventually(lambda: other.start() or (other.status() or {}).get("leads"), "the other replica to lead")
