"""Runs NVFlare's server and clients on apps that are in place already, so no code is deployed.

It travels with the job as text, and imports nothing of Rota. With NAME=APP arguments it runs
all of those. With none, it runs this task's role, whose app is the working folder.
"""

import json
import multiprocessing.connection
import os
import shutil
import sys
import threading
import time
import traceback
from argparse import Namespace
from typing import Any

try:
    from nvflare.apis.client import Client
    from nvflare.apis.fl_constant import FLContextKey
    from nvflare.apis.workspace import Workspace
    from nvflare.fuel.f3.cellnet.cell import Cell
    from nvflare.fuel.utils.log_utils import dynamic_log_config
    from nvflare.private.fed.app.deployer.simulator_deployer import SimulatorDeployer
    from nvflare.private.fed.app.simulator import simulator_worker as worker
    from nvflare.private.fed.server.fed_server import FederatedServer
    from nvflare.private.fed.simulator.simulator_app_runner import SimulatorServerAppRunner
    from nvflare.private.fed.simulator.simulator_server import SimulatorServer
except ImportError as error:
    sys.exit(f"{sys.executable} needs the package nvflare, 2.7 to 2.9: {error}")

JOB = "simulate_job"
PATIENCE = 600  # Seconds that the server waits for clients to come, and to go.


def prepare(name: str, app: str, clients: list[str], address: str) -> tuple[Any, Namespace]:
    """The workspace is laid out as the simulator's."""
    root = os.path.join(os.environ["ROTA_OUTPUT_DIR"], name)
    for folder in ("startup", "local"):
        os.makedirs(os.path.join(root, folder), exist_ok=True)
    workspace = Workspace(root, name, "config")
    shutil.copytree(app, workspace.get_app_dir(JOB), dirs_exist_ok=True)
    meta = json.loads(os.environ["NVFLARE_META"]) | {"job_id": JOB}
    with open(workspace.get_job_meta_path(JOB), "w") as file:
        json.dump(meta | {"job_clients": [Client(each, "").to_dict() for each in clients]}, file)
    os.chdir(root)
    sys.path.append(workspace.get_app_custom_dir(JOB))
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), sys.path[-1]]))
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
    def create_run_manager(self, workspace: Any, job_id: str) -> Any:
        # The simulator's own keeps the meta from the controllers.
        return FederatedServer.create_run_manager(self, workspace, job_id)

    def _send_parent_heartbeat(self, job_id: str) -> None:
        """It has no parent."""

    def absent(self) -> set[str]:
        return {name for name in self.get_all_clients() if not self.cell.is_cell_connected(f"{name}.{JOB}")}

    def report_the_absent(self) -> None:
        """NVFlare then goes on without them, if `min_clients` and `mandatory_clients` allow."""
        while True:
            time.sleep(10)
            for name in self.absent() if self.server_runner and self.server_runner.status != "done" else ():
                self.server_runner.handle_dead_job(name, self.engine.new_context())

    def wait_until_absent(self, names: set[str]) -> None:
        deadline = time.monotonic() + PATIENCE
        while self.absent() != names and time.monotonic() < deadline:
            time.sleep(0.1)


def serve(workspace: Any, args: Namespace, clients: list[str]) -> Any:
    server, url = Server(args=args), f"tcp://{args.sp_target}"
    server.check_engine_frequency = 0.2
    for name in clients:
        server.client_manager.clients[name] = server.client_manager.name_to_clients[name] = Client(name, name)
    server.cell = Cell("server", url, secure=False, credentials={})
    server.cell.start()
    server.engine.initialize_comm(server.cell)
    server.job_cell = server.create_job_cell(JOB, url, None, False, None)
    server.wait_until_absent(set())
    threading.Thread(target=server.report_the_absent, daemon=True).start()
    SimulatorServerAppRunner(server).start_server_app(
        workspace, args, workspace.get_app_dir(JOB), JOB, None, server.logger, ["secure_train=False"]
    )
    server.wait_until_absent(set(clients))
    return server.engine


def take_part(workspace: Any, args: Namespace) -> Any:
    deployer, task_worker = SimulatorDeployer(), worker.ClientTaskWorker()
    _, context = deployer._create_simulator_client_config(args.client_name, args)
    deployer.close()
    worker.CELL_CONNECT_CHECK_TIMEOUT = PATIENCE
    os.environ.setdefault("NVFLARE_MAX_RUNNER_SYNC_TIMEOUT", str(2 * PATIENCE))
    link = Namespace(token=args.token, root_url=f"tcp://{args.sp_target}", parent_url=None)
    link.simulator_root = os.environ["ROTA_OUTPUT_DIR"]
    client = task_worker._create_client(link, context, args)
    task_worker.create_client_engine(client, args)
    app, runners = workspace.get_app_dir(JOB), worker.SimulatorClientAppRunner()
    runner = runners.create_client_runner(app, args, "config", client, False)
    runners.start_command_agent(args, client, runner.engine.new_context())
    runners.sync_up_parents_process(client)
    runner.engine.cell = client.cell
    runner.run(app, args)
    return runner.engine


def run(name: str, app: str, clients: list[str], address: str) -> None:
    try:
        workspace, args = prepare(name, app, clients, address)
        engine = serve(workspace, args, clients) if name == "server" else take_part(workspace, args)
        failed = bool(engine.new_context().get_prop(FLContextKey.FATAL_SYSTEM_ERROR))
    except Exception:
        failed = True
        traceback.print_exc()
    print(f"{name} {'failed' if failed else 'finished'}", flush=True)
    os._exit(failed)  # NVFlare leaves threads that never end.


def run_all(apps: dict[str, str]) -> None:
    clients, address = [name for name in apps if name != "server"], f"127.0.0.1:{os.environ['ROTA_PORT_FL']}"
    forks = multiprocessing.get_context("fork")
    running = [forks.Process(target=run, args=(*each, clients, address)) for each in apps.items()]
    for process in running:
        process.start()
    while running and not any(process.exitcode for process in running):
        # A process's own children keep its sentinel open.
        multiprocessing.connection.wait([process.sentinel for process in running], timeout=1)
        running = [process for process in running if process.exitcode != 0]
    for process in running:
        process.kill()
    sys.exit(bool(running))


def run_this_role() -> None:
    peers, role = json.loads(os.environ["ROTA_PEERS"]), os.environ["ROTA_ROLE"]
    (server,) = peers.pop("server")
    clients = [task["site"] if name == "all" else name for name, tasks in peers.items() for task in tasks]
    # The tunnel reaches a pod by its address.
    host = "0.0.0.0" if role == "server" and server["host"] != "127.0.0.1" else server["host"]
    run(os.environ["ROTA_SITE"] if role == "all" else role, ".", clients, f"{host}:{server['ports']['fl']}")


if __name__ == "__main__":
    sys.dont_write_bytecode = True
    if arguments := sys.argv[1:]:
        run_all(dict(each.split("=", 1) for each in arguments))
    run_this_role()
