"""Runs NVFlare's server and clients on apps that are already in place, so no code is deployed.

This script travels with the job as text, and imports nothing from Rota. With NAME=APP arguments it runs
all of those apps. With none, it runs this task's role, whose app is the working folder.

NVFlare alone goes on without a client that fails or is silent. Here a client that fails exits, which fails
the job at its own site. The server waits for a silent client until Rota says that its site has left the job.
"""

import json
import math
import multiprocessing.connection
import os
import shutil
import socket
import sys
import threading
import time
import traceback
from argparse import Namespace
from contextlib import suppress
from typing import Any, NoReturn

try:
    from nvflare.apis.client import Client
    from nvflare.apis.event_type import EventType
    from nvflare.apis.fl_component import FLComponent
    from nvflare.apis.fl_constant import FLContextKey
    from nvflare.apis.workspace import Workspace
    from nvflare.fuel.f3.cellnet.cell import Cell
    from nvflare.fuel.f3.message import Message
    from nvflare.fuel.utils.log_utils import dynamic_log_config
    from nvflare.private.fed.app.deployer.simulator_deployer import SimulatorDeployer
    from nvflare.private.fed.app.simulator import simulator_worker as worker
    from nvflare.private.fed.server.fed_server import FederatedServer
    from nvflare.private.fed.simulator.simulator_app_runner import SimulatorServerAppRunner
    from nvflare.private.fed.simulator.simulator_server import SimulatorServer
except ImportError as error:
    sys.exit(f"{sys.executable} needs the package nvflare, 2.7 to 2.9: {error}")

JOB = "simulate_job"
GOODBYE = "rota", "goodbye"  # A channel and a topic.
META = json.loads(os.environ["NVFLARE_META"])
IS_STRICT = os.environ.get("NVFLARE_PARTIAL_RESULTS") != "allow"
HOW_TO_ALLOW = "if the workflow is made to go on without such results, add --param partial_results=allow"
NO_ERRORS = {"OK", "EMPTY_RESULT", "EARLY_TERMINATION", "TASK_UNSUPPORTED"}
NO_ERRORS |= {"SERVICE_UNAVAILABLE", "MODEL_UNRECOGNIZED"}  # Swarm learning's "too early" and "too late".


def exit_with(name: str, problem: str | None = None) -> NoReturn:
    sys.stdout.write(f"{name} failed: {problem}\n" if problem else f"{name} finished\n")
    sys.stdout.flush()
    os._exit(bool(problem))  # NVFlare leaves threads that never end.


def load(script: str) -> dict[str, Any]:
    """Runs another script that travels with the job, and returns its globals."""
    names: dict[str, Any] = {"__name__": script}
    exec(compile(os.environ[f"NVFLARE_{script.upper()}"], f"<{script}>", "exec"), names)
    return names


def if_strict(problem: str) -> str:
    return f"{problem}; {HOW_TO_ALLOW}" if problem and IS_STRICT else ""


def prepare(name: str, app: str, clients: list[str], address: str) -> tuple[Any, Namespace]:
    """Lays out a workspace as NVFlare's simulator does, and returns it with NVFlare's arguments."""
    root = os.path.join(os.environ["ROTA_OUTPUT_DIR"], name)
    for folder in ("startup", "local"):
        os.makedirs(os.path.join(root, folder), exist_ok=True)
    workspace = Workspace(root, name, "config")
    shutil.copytree(app, workspace.get_app_dir(JOB), dirs_exist_ok=True)
    meta = META | {"job_id": JOB}
    with open(workspace.get_job_meta_path(JOB), "w") as file:
        json.dump(meta | {"job_clients": [Client(each, "").to_dict() for each in clients]}, file)
    os.chdir(root)
    sys.path.append(workspace.get_app_custom_dir(JOB))
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), sys.path[-1]]))
    # NVFlare gives this path to the scripts that it starts.
    sys.path.insert(0, workspace.get_site_config_dir())
    with open(os.path.join(sys.path[0], "sitecustomize.py"), "w") as file:
        file.write(os.environ["NVFLARE_SCRIPT_HOOK"])
    dynamic_log_config(os.environ.get("FL_LOG_LEVEL", "concise"), root, "")
    worker.fobs_initialize(workspace, job_id=JOB)
    worker.AuthorizationService.initialize(worker.EmptyAuthorizer())
    worker.AuditService.the_auditor = worker.SimulatorAuditor()
    worker.init_security_content_service(root)
    args = Namespace(workspace=root, job_id=JOB, config_folder="config", set=[], client_name=name, token=name)
    args.server_config, args.client_config = "config/config_fed_server.json", "config/config_fed_client.json"
    args.env, args.sp_scheme, args.sp_target = "config/environment.json", "tcp", address
    return workspace, args


class Server(SimulatorServer):  # type: ignore[misc]
    def __init__(self, args: Namespace, sites: dict[str, str]) -> None:
        """Takes `sites`, which maps each client to its site."""
        super().__init__(args=args)
        rounds = load("rounds")
        self.sites, self.results, self.is_done = sites, rounds["ResultTracker"](META["min_clients"]), False
        self.gone: set[str] = set()
        self.finished: set[str] = set()
        self.sampling = rounds["Sampling"](self.engine, self.gone, META)

    def create_run_manager(self, workspace: Any, job_id: str) -> Any:
        # The simulator's run manager would hide the meta from the controllers.
        return FederatedServer.create_run_manager(self, workspace, job_id)

    def _send_parent_heartbeat(self, job_id: str) -> None:
        """Does nothing, since this server has no parent process."""

    def report_departures(self, address: str) -> None:
        """Tells NVFlare of clients whose sites have left. While Rota does not answer, none has left."""
        host, _, port = address.rpartition(":")
        while True:
            time.sleep(2)
            with suppress(OSError), socket.create_connection((host, int(port)), 10) as sock:
                if (line := sock.makefile().readline()).endswith("\n"):
                    present = line.strip().split(",")
                    self.gone |= {name for name, site in self.sites.items() if site not in present}
            self.sampling.replace_departed()
            workflow = self.server_runner and self.server_runner.current_wf
            for name in self.gone if workflow else ():
                if not workflow.controller.communicator.get_client_disconnect_time(name):
                    self.server_runner.handle_dead_job(name, self.engine.new_context())

    def handle_goodbye(self, request: Any) -> Any:
        """Answers a client that has finished. One that was left out must fail, so its site is blamed."""
        complaint = if_strict(self.results.complaint(request.payload)) if self.is_done else None
        if complaint == "":
            self.finished.add(request.payload)
        return Message(payload=complaint)

    def wait_for(self, what: str, is_ready: Any, timeout: float = math.inf) -> None:
        began, report_after = time.monotonic(), 30
        while missing := [name for name in self.sites if not (name in self.gone or is_ready(name))]:
            if (waited := time.monotonic() - began) > timeout:
                return
            if waited > report_after:
                print(f"waiting for {', '.join(missing)} to {what}", flush=True)
                report_after *= 2
            time.sleep(0.1)


def run_server(workspace: Any, args: Namespace, sites: dict[str, str]) -> str | None:
    """Returns what went wrong, if anything."""
    # Rota knows when a site has left, so NVFlare needs no grace period.
    os.environ.setdefault("NVFLARE_DEAD_CLIENT_GRACE_PERIOD", "0")
    os.environ.setdefault("NVFLARE_DEAD_CLIENT_CHECK_LEAD_TIME", "0")
    server, url = Server(args, sites), f"tcp://{args.sp_target}"
    server.check_engine_frequency = 0.2
    for name in sites:
        server.client_manager.clients[name] = server.client_manager.name_to_clients[name] = Client(name, name)
    server.cell = Cell("server", url, secure=False, credentials={})
    server.cell.core_cell.register_request_cb(*GOODBYE, server.handle_goodbye)
    server.cell.start()
    server.engine.initialize_comm(server.cell)
    server.job_cell = server.create_job_cell(JOB, url, None, False, None)
    if address := os.environ.get("ROTA_SITES_ADDRESS"):
        threading.Thread(target=server.report_departures, args=[address], daemon=True).start()
    server.wait_for("connect", lambda name: server.cell.is_cell_connected(f"{name}.{JOB}"))
    SimulatorServerAppRunner(server).start_server_app(
        workspace, args, workspace.get_app_dir(JOB), JOB, None, server.logger, ["secure_train=False"]
    )
    server.results.count()
    problem = server.results.unusable if IS_STRICT else None
    if server.engine.new_context().get_prop(FLContextKey.FATAL_SYSTEM_ERROR):
        problem, server.results.missed = "NVFlare stopped the run for the fatal error above", {}
    for name, tasks in server.results.missed.items():
        print(f"::value results_missed_from_{name.replace('-', '_')}={len(tasks)}", flush=True)
    server.is_done = True
    server.wait_for("finish", server.finished.__contains__, 10 if problem else math.inf)
    return problem or if_strict(server.results.shortfall(server.gone))


class Guard(FLComponent):  # type: ignore[misc]
    """Ends a client at its first error, before the server can ignore the error or fail in its place."""

    def __init__(self, client: str, runner: Any) -> None:
        super().__init__()
        self._client, self._runner, self._process = client, runner, runner._process_task
        self._executors = list(runner.task_router.task_table.values())
        runner._process_task = self._process_task
        runner.engine.handlers.insert(0, self)
        threading.Thread(target=self._watch_scripts, daemon=True).start()

    def handle_event(self, event_type: str, fl_ctx: Any) -> None:
        if event_type == EventType.FATAL_SYSTEM_ERROR:
            exit_with(self._client, f"a fatal error: {fl_ctx.get_prop(FLContextKey.EVENT_DATA)}")
        # In swarm and cyclic learning, a client trains outside any task and reports its errors as a status.
        for executor in self._executors if event_type == EventType.BEFORE_PULL_TASK else ():
            if error := getattr(getattr(executor, "current_status", None), "error", None):
                exit_with(self._client, f"its workflow ended in {error}")

    def _process_task(self, task: Any, fl_ctx: Any) -> Any:
        reply = self._process(task, fl_ctx)
        code = reply.get_return_code()
        if IS_STRICT and code not in NO_ERRORS and not self._runner.run_abort_signal.triggered:
            exit_with(self._client, f"its task {task.name} ended in {code}; {HOW_TO_ALLOW}")
        return reply

    def _watch_scripts(self) -> None:
        """Aborts an executor whose script has ended, since NVFlare would wait for its result for ever."""
        while True:
            time.sleep(0.5)
            for executor in self._executors:
                script = getattr(executor, "_task_fn_thread", None)
                if script and script.ident and not script.is_alive() and not executor.local_result:
                    executor._abort = True
                # Such a pipe delivers a result before its sender exits, so a long wait is pointless.
                is_only_run = getattr(getattr(executor, "launcher", None), "_launch_once", False)
                if is_only_run and type(getattr(executor, "pipe", None)).__name__ == "CellPipe":
                    executor._last_result_transfer_timeout = 20


def run_client(workspace: Any, args: Namespace, was_down_since: Any) -> str | None:
    """Returns what went wrong, if anything."""
    deployer, task_worker = SimulatorDeployer(), worker.ClientTaskWorker()
    _, context = deployer._create_simulator_client_config(args.client_name, args)
    deployer.close()
    worker.CELL_CONNECT_CHECK_TIMEOUT = math.inf
    os.environ.setdefault("NVFLARE_MAX_RUNNER_SYNC_TIMEOUT", "inf")
    link = Namespace(token=args.token, root_url=f"tcp://{args.sp_target}", parent_url=None)
    link.simulator_root = os.environ["ROTA_OUTPUT_DIR"]
    client = task_worker._create_client(link, context, args)
    task_worker.create_client_engine(client, args)
    app, runners = workspace.get_app_dir(JOB), worker.SimulatorClientAppRunner()
    runner = runners.create_client_runner(app, args, "config", client, False)
    runners.start_command_agent(args, client, runner.engine.new_context())
    runners.sync_up_parents_process(client)
    runner.engine.cell = client.cell
    if was_down_since:
        load("outages")["extend_client_timeouts"](runner.task_router.task_table.values(), was_down_since)
    Guard(args.client_name, runner)
    runner.run(app, args)
    if not runner.run_abort_signal.triggered:
        return "NVFlare's runner stopped for the error above"
    while True:
        goodbye = Message(payload=args.client_name)
        reply = client.cell.core_cell.send_request(*GOODBYE, "server", goodbye, timeout=5, optional=True)
        if isinstance(reply.payload, str):
            return reply.payload
        time.sleep(0.2)


def run(name: str, app: str, sites: dict[str, str], address: str, was_down_since: Any = None) -> None:
    try:
        workspace, args = prepare(name, app, list(sites), address)
        problem = (
            run_server(workspace, args, sites)
            if name == "server"
            else run_client(workspace, args, was_down_since)
        )
    except BaseException as error:
        traceback.print_exc()
        problem = f"{type(error).__name__}: {error}"
    exit_with(name, problem)


def run_all(apps: dict[str, str]) -> None:
    sites = {name: "" for name in apps if name != "server"}
    address = f"127.0.0.1:{os.environ['ROTA_PORT_FL']}"
    forks = multiprocessing.get_context("fork")
    running = {
        name: forks.Process(target=run, args=(name, app, sites, address)) for name, app in apps.items()
    }
    for process in running.values():
        process.start()
    failed: dict[str, int] = {}
    while "server" in running and not failed:
        # A process's own children keep its sentinel open.
        multiprocessing.connection.wait([process.sentinel for process in running.values()], timeout=1)
        codes = {name: process.exitcode for name, process in running.items()}
        failed = {name: code for name, code in codes.items() if code}
        running = {name: running[name] for name, code in codes.items() if code is None}
    for process in running.values():
        process.join(0 if failed else 1)
        process.kill()
    failures = (
        f"{name} {'failed' if code > 0 else f'was killed by signal {-code}'}" for name, code in failed.items()
    )
    sys.exit(", ".join(failures) or 0)


def run_this_role() -> None:
    peers, role = json.loads(os.environ["ROTA_PEERS"]), os.environ["ROTA_ROLE"]
    (server,) = peers.pop("server")
    sites = {task["site"] if name == "all" else name: task["site"] for name in peers for task in peers[name]}
    # The tunnel reaches a pod by its address.
    host = "0.0.0.0" if role == "server" and server["host"] != "127.0.0.1" else server["host"]
    name = os.environ["ROTA_SITE"] if role == "all" else role
    if role == "all" and name in (*peers, "server"):
        exit_with(name, "this site's name is that of the server or another client; see --param clients")
    reconnecting, port, was_down_since = load("reconnecting"), server["ports"]["fl"], None
    load("outages")["extend_transfer_timeouts"]()
    if role == "server":
        own_port = reconnecting["for_the_server"](host, port)
    else:
        own_port, was_down_since = reconnecting["for_a_client"](name, host, port)
    run(name, ".", sites, f"127.0.0.1:{own_port}", was_down_since)


if __name__ == "__main__":
    sys.dont_write_bytecode = True
    if arguments := sys.argv[1:]:
        run_all(dict(each.split("=", 1) for each in arguments))
    run_this_role()
