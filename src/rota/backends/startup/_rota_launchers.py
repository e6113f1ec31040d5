"""Makes torchrun, `deepspeed` and `accelerate launch` join a task's group, or say why they cannot."""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from rota.backends.startup import _rota_adapting as adapting
else:
    import _rota_adapting as adapting

_DEEPSPEED_DEFAULT_PORT = "--master_port=29500"


def _adapt_torchrun(api: "Any") -> None:
    def launch(original: "Any", config: "Any", *args: "Any", **kwargs: "Any") -> "Any":
        tasks = os.environ.get("PET_NNODES", "1")
        # Before version 2.1, `--standalone` has a fixed port, and shows only in the UUID that names the run.
        is_standalone = config.rdzv_endpoint == "localhost:0" or (
            config.rdzv_endpoint == "localhost:29400" and len(config.run_id) == 36
        )
        if tasks == "1" or adapting.is_under_mpi():
            pass
        elif is_standalone or config.max_nodes == 1:
            if adapting.tasks_alike() > 1:
                adapting.refuse(
                    f"torchrun has `{'--standalone' if is_standalone else '--nnodes=1'}` in each of "
                    f"{adapting.tasks_alike()} tasks; remove it, "
                    "or set `env: {NNODES: 1}` for tasks that work alone"
                )
            # The other tasks run something else, so torchrun must not take their number and address.
            config.min_nodes = config.max_nodes = 1
            if config.rdzv_endpoint == os.environ.get("PET_RDZV_ENDPOINT"):
                config.rdzv_backend, config.rdzv_endpoint = "c10d", "localhost:0"
            elif config.rdzv_backend == "static":
                config.rdzv_configs["rank"] = 0
        elif str(config.min_nodes) == tasks and "ROTA_GROUP_UNLIKE" in os.environ:
            if "ROTA_GROUP_NO_TORCHRUN" in os.environ:
                role = adapting.about_the_role(os.environ["ROTA_GROUP_NO_TORCHRUN"])
                adapting.refuse(f"torchrun would wait for all {tasks}, but {role}")
            role = adapting.about_the_role(os.environ["ROTA_GROUP_UNLIKE"])
            sys.stderr.write(f"rota: torchrun waits for all {tasks} tasks, though {role}\n")
        return original(config, *args, **kwargs)

    adapting.wrap(api, "launch_agent", launch)


def _adapt_deepspeed_launcher(arguments: "list[str]") -> None:
    """`deepspeed` starts its launcher for one machine with these options first, and reads no variable."""
    import base64
    import json

    options = [each.partition("=") for each in arguments[1:4]]
    if [name for name, _, _ in options] != ["--world_info", "--master_addr", "--master_port"]:
        return
    machines = json.loads(base64.urlsafe_b64decode(options[0][2]).decode())
    if list(machines) != ["localhost"] or "PET_NODE_RANK" not in os.environ:
        return
    if adapting.tasks_alike() > 1 and "ROTA_GROUP_UNLIKE" in os.environ:
        role = adapting.about_the_role(os.environ["ROTA_GROUP_UNLIKE"])
        # Python would only report an error in `sitecustomize`, and then go on.
        print(adapting.NO_GROUP + "each would train alone, since " + role, file=sys.stderr, flush=True)
        os._exit(1)
    # Two jobs on one machine would otherwise meet at the same port.
    if arguments[3] == _DEEPSPEED_DEFAULT_PORT:
        arguments[3] = "--master_port=" + os.environ["PET_MASTER_PORT"]
    if adapting.group_size() > 1:
        # Of another task's GPUs, the launcher needs only how many they are.
        group = {f"task-{rank}": machines["localhost"] for rank in range(adapting.group_size())}
        arguments[1:3] = [
            "--world_info=" + base64.urlsafe_b64encode(json.dumps(group).encode()).decode(),
            "--master_addr=" + os.environ["PET_MASTER_ADDR"],
            "--node_rank=" + os.environ["PET_NODE_RANK"],
        ]


def _adapt_accelerate_launcher(launch: "Any") -> None:
    def for_one_process(original: "Any", args: "Any") -> "Any":
        """Accelerate would overwrite the variables that make the process one of a group."""
        command, variables = original(args)
        if adapting.group_size() > 1 and args.main_process_ip is None:
            kept = ("ACCELERATE_USE_CPU", "MASTER_ADDR", "MASTER_PORT")
            variables.update({name: os.environ[name] for name in kept if name in os.environ})
        return command, variables

    def for_several(original: "Any", args: "Any") -> "Any":
        """Accelerate leaves the group if its default port is busy, though torchrun is to use another."""
        if adapting.group_size() > 1 and args.num_machines == 1:
            args.main_process_port = 0
        return original(args)

    adapting.wrap(launch, "prepare_simple_launcher_cmd_env", for_one_process)
    adapting.wrap(launch, "prepare_multi_gpu_env", for_several)


def adapt() -> None:
    adapting.ADAPTERS["torch.distributed.launcher.api"] = _adapt_torchrun
    adapting.ADAPTERS["accelerate.utils.launch"] = _adapt_accelerate_launcher
    # Before Python 3.8, the arguments are not yet known.
    arguments = getattr(sys, "argv", [])
    if arguments[:1] == ["-m"] and "".join(arguments[1:2]).startswith("--world_info="):
        _adapt_deepspeed_launcher(arguments)
