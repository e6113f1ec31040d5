"""Tells frameworks about a task's group and checkpoints where variables alone cannot.

This file imports no framework: each function here runs once the program has imported its module. The
program's and the command's own settings always take precedence.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from rota.backends.startup import _rota_adapting as adapting
else:
    import _rota_adapting as adapting


def _form_a_group_of_one() -> None:
    """A lone task has no rank, since many scripts take one as the sign of a launcher."""
    is_lone = os.environ.get("PET_NNODES") == os.environ.get("PET_NPROC_PER_NODE") == "1"
    is_alone = not adapting.is_under_mpi() and os.environ.get("WORLD_SIZE", "1") == "1"
    if is_lone and is_alone and "PET_NODE_RANK" in os.environ:
        for name, value in (("RANK", "0"), ("LOCAL_RANK", "0"), ("WORLD_SIZE", "1")):
            os.environ.setdefault(name, value)


def _adapt_torch(rendezvous: "Any") -> None:
    handlers = getattr(rendezvous, "_rendezvous_handlers", {})
    from_variables: Any = handlers.get("env")

    def handler(url: str, *args: "Any", **kwargs: "Any") -> "Any":
        if "rank=" not in url and "world_size=" not in url:
            _form_a_group_of_one()
            rank, size = os.environ.get("RANK", ""), os.environ.get("WORLD_SIZE", "")
            if rank.isdigit() and size.isdigit() and int(rank) >= int(size):
                adapting.refuse(
                    f"RANK is {rank}, but WORLD_SIZE is {size}; rename a script's own variable RANK"
                )
            is_of_all_tasks = os.environ.get("WORLD_SIZE") == os.environ.get("PET_NNODES")
            if is_of_all_tasks and adapting.tasks_alike() > 1 and "ROTA_GROUP_UNLIKE" in os.environ:
                role = adapting.about_the_role(os.environ["ROTA_GROUP_UNLIKE"])
                sys.stderr.write(f"rota: PyTorch waits for every task, though {role}\n")
        return from_variables(url, *args, **kwargs)

    if from_variables:
        handlers["env"] = handler


def _adapt_deepspeed(communication: "Any") -> None:
    def discover(original: "Any", *args: "Any", **kwargs: "Any") -> None:
        """DeepSpeed asks MPI when it has no rank."""
        _form_a_group_of_one()
        if adapting.is_under_mpi() or "LOCAL_RANK" not in os.environ:
            original(*args, **kwargs)

    adapting.wrap(communication, "mpi_discovery", discover)


def _mpi_ranks() -> "tuple[int, int]":
    """Counts mpirun's ranks on this host and in all. A launcher below mpirun has ranks of its own."""
    here, size = (os.environ.get(f"OMPI_COMM_WORLD_{name}", "1") for name in ("LOCAL_SIZE", "SIZE"))
    is_a_rank = "RANK" in os.environ and "TORCHELASTIC_RUN_ID" not in os.environ
    return (int(here), int(size)) if is_a_rank else (1, 1)


def _check_lightning_under_mpi(num_devices: int, num_nodes: int) -> None:
    here, size = _mpi_ranks()
    if size > 1 and (num_devices, num_devices * num_nodes) != (here, size):
        remedy = f"set devices={here} and num_nodes={size // here}"
        raise ValueError(
            f"Lightning has devices={num_devices} and num_nodes={num_nodes}, but mpirun has started {size} "
            f"ranks, {here} of them on this host; {'give each host as many' if size % here else remedy}"
        )


def _adapt_lightning_on_cpus(accelerators: "Any") -> None:
    """Lightning counts one device on a host of CPUs, however many ranks that has."""
    accelerators.CPUAccelerator.auto_device_count = staticmethod(lambda: _mpi_ranks()[0])


def _adapt_lightning_with_mpi4py(environments: "Any") -> None:
    """Lightning would take its ranks from MPI, and still split the data by its own count."""
    if _mpi_ranks()[1] > 1:
        environments.MPIEnvironment.validate_settings = staticmethod(_check_lightning_under_mpi)


def _adapt_fabric_on_one_device(strategies: "Any") -> None:
    def setup_optimizer(self: "Any", optimizer: "Any") -> "Any":
        _check_lightning_under_mpi(1, 1)
        return super(strategies.SingleDeviceStrategy, self).setup_optimizer(optimizer)

    if _mpi_ranks()[1] > 1:
        strategies.SingleDeviceStrategy.setup_optimizer = setup_optimizer


def _adapt_lightning(environments: "Any") -> None:
    def validate(original: "Any", self: "Any", num_devices: int, num_nodes: int) -> None:
        """Lightning calls this just before it decides whether to start a process for each device."""
        # A host's only rank may start more.
        if _mpi_ranks()[0] > 1:
            _check_lightning_under_mpi(num_devices, num_nodes)
        if 1 < adapting.group_size() != num_nodes:
            raise ValueError(
                f"Lightning has num_nodes={num_nodes}, but the job has {adapting.group_size()} tasks; "
                f"set num_nodes={adapting.group_size()}, or leave it out"
            )
        if num_nodes == 1:
            adapting.refuse_to_train_alone()
        # No launcher would count fewer processes than devices, so these are the ranks of the task.
        is_of_the_task = os.environ.get("WORLD_SIZE") == str(num_nodes)
        if num_devices > 1 and is_of_the_task and os.environ.get("LOCAL_RANK", "0") == "0":
            os.environ.pop("LOCAL_RANK", None)
            os.environ.pop("RANK", None)
        original(self, num_devices=num_devices, num_nodes=num_nodes)

    adapting.wrap(environments.LightningEnvironment, "validate_settings", validate)


def _adapt_lightning_on_one_device(strategies: "Any") -> None:
    def setup(original: "Any", self: "Any", trainer: "Any") -> None:
        if trainer.state.fn == "fit":
            _check_lightning_under_mpi(1, 1)
            adapting.refuse_to_train_alone()
            size = adapting.group_size()
            if size > 1:
                adapting.refuse(
                    f"Lightning has num_nodes=1, so each of the job's {size} tasks would train alone; "
                    f"set num_nodes={size} to train together, or `env: {{NNODES: 1}}` if that is meant"
                )
        original(self, trainer)

    adapting.wrap(strategies.SingleDeviceStrategy, "setup", setup)


def _adapt_accelerate(state: "Any") -> None:
    def initialize(original: "Any", self: "Any", *args: "Any", **kwargs: "Any") -> None:
        is_new = not self._shared_state
        is_of_the_task = os.environ.get("WORLD_SIZE") == os.environ.get("PET_NNODES")
        if is_new and is_of_the_task and "TORCHELASTIC_RUN_ID" not in os.environ:
            adapting.refuse_to_train_alone()
        original(self, *args, **kwargs)

    if hasattr(state, "PartialState"):
        adapting.wrap(state.PartialState, "__init__", initialize)


def _adapt_accelerator(accelerators: "Any") -> None:
    def prepare_optimizer(original: "Any", self: "Any", *args: "Any", **kwargs: "Any") -> "Any":
        """Only a program that trains gets this far."""
        size = adapting.group_size()
        if size > 1 and self.num_processes == 1 and not sys.modules["torch.distributed"].is_initialized():
            adapting.refuse(
                f"Accelerate has one process, so each of the job's {size} tasks would train alone; start it "
                "with `torchrun` or `accelerate launch`, or set `env: {NNODES: 1}` if that is meant"
            )
        return original(self, *args, **kwargs)

    adapting.wrap(accelerators.Accelerator, "prepare_optimizer", prepare_optimizer)


def _share_weights(model: "Any") -> None:
    """Every rank holds a whole copy, so rank 0's can stand for all."""
    floating = [each for each in model.buffers() if each.is_floating_point()]
    for tensor in [each for each in model.parameters() if each.requires_grad] + floating:
        sys.modules["torch.distributed"].broadcast(tensor.detach(), src=0)


def _is_whole(checkpoint: str) -> bool:
    """The Trainer writes a checkpoint in place, and its state last."""
    import json

    try:
        with open(os.path.join(checkpoint, "trainer_state.json"), "rb") as file:
            json.load(file)
    except (FileNotFoundError, ValueError):
        return False
    return True


def _checkpoints_in(folder: "Any") -> "list[str]":
    """Returns the Trainer's checkpoints, the latest first."""
    import glob

    found = glob.glob(os.path.join(glob.escape(str(folder)), "checkpoint-*"))
    steps = {path: path.rpartition("checkpoint-")[2] for path in found if os.path.isdir(path)}
    return sorted((path for path in steps if steps[path].isdecimal()), key=lambda path: -int(steps[path]))


def _adapt_trainer_utils(utils: "Any") -> None:
    def get_last_checkpoint(original: "Any", folder: "Any") -> "Any":
        """A task that is stopped as it saves leaves a checkpoint that would fail every later attempt."""
        return next(filter(_is_whole, _checkpoints_in(folder)), None) or original(folder)

    adapting.wrap(utils, "get_last_checkpoint", get_last_checkpoint)


def _to_resume_from(asked: "Any", folder: "Any") -> "Any":
    """If an earlier attempt left only a part of its first checkpoint, training begins again."""
    if not asked or os.environ.get("ROTA_ATTEMPT", "1") == "1":
        return asked
    own = [os.path.realpath(path) for path in _checkpoints_in(folder)]
    if len(own) == 1 and (asked is True or os.path.realpath(asked) in own) and not _is_whole(own[0]):
        sys.stderr.write("rota: " + own[0] + " was not saved whole, so training begins again\n")
        return None
    return asked


def _adapt_trainer(trainers: "Any") -> None:
    def train(
        original: "Any", self: "Any", resume_from_checkpoint: "Any" = None, *args: "Any", **kwargs: "Any"
    ) -> "Any":
        checkpoint = _to_resume_from(resume_from_checkpoint, self.args.output_dir)
        result = original(self, checkpoint, *args, **kwargs)
        # A rank that cannot see rank 0's folder skips the best model, and keeps its last weights.
        parallel = sys.modules["torch.nn.parallel"]
        is_replicated = isinstance(self.model_wrapped, parallel.DistributedDataParallel)
        if self.args.load_best_model_at_end and is_replicated and os.environ.get("PET_NNODES", "1") != "1":
            _share_weights(self.model_wrapped)
        return result

    adapting.wrap(trainers.Trainer, "train", train)


def _adapt_jax(distributed: "Any") -> None:
    def initialize(original: "Any", *args: "Any", **kwargs: "Any") -> "Any":
        """JAX reads the size of a group only from the few schedulers that it knows."""
        from inspect import signature

        call = signature(original).bind(*args, **kwargs)
        options = {name: value for name, value in call.arguments.items() if value is not None}
        has_own_way = adapting.is_under_mpi() or "cluster_detection_method" in options
        if has_own_way or "JAX_PROCESS_ID" not in os.environ:
            return original(*args, **kwargs)
        own = os.environ["PET_MASTER_ADDR"] + ":" + os.environ["JAX_COORDINATOR_PORT"]
        address = options.setdefault("coordinator_address", os.environ.get("JAX_COORDINATOR_ADDRESS", own))
        if address == own and own.startswith("127.") and "JAX_COORDINATOR_BIND_ADDRESS" not in os.environ:
            options.setdefault("coordinator_bind_address", own)
        options.setdefault("num_processes", int(os.environ["JAX_NUM_PROCESSES"]))
        options.setdefault("process_id", int(os.environ["JAX_PROCESS_ID"]))
        # In a pod, JAX would go on to ask Kubernetes for a Job that does not exist.
        options["cluster_detection_method"] = "deactivate"
        return original(**{name: options[name] for name in options if name in call.signature.parameters})

    adapting.wrap(distributed, "initialize", initialize)


_ADAPTERS = {
    "torch.distributed.rendezvous": _adapt_torch,
    "deepspeed.comm.comm": _adapt_deepspeed,
    "lightning.fabric.plugins.environments.lightning": _adapt_lightning,
    "lightning_fabric.plugins.environments.lightning": _adapt_lightning,
    "lightning.pytorch.strategies.single_device": _adapt_lightning_on_one_device,
    "pytorch_lightning.strategies.single_device": _adapt_lightning_on_one_device,
    "lightning.fabric.strategies.single_device": _adapt_fabric_on_one_device,
    "lightning_fabric.strategies.single_device": _adapt_fabric_on_one_device,
    "lightning.fabric.plugins.environments.mpi": _adapt_lightning_with_mpi4py,
    "lightning_fabric.plugins.environments.mpi": _adapt_lightning_with_mpi4py,
    "lightning.pytorch.accelerators.cpu": _adapt_lightning_on_cpus,
    "pytorch_lightning.accelerators.cpu": _adapt_lightning_on_cpus,
    "lightning.fabric.accelerators.cpu": _adapt_lightning_on_cpus,
    "lightning_fabric.accelerators.cpu": _adapt_lightning_on_cpus,
    "accelerate.state": _adapt_accelerate,
    "accelerate.accelerator": _adapt_accelerator,
    "transformers.trainer": _adapt_trainer,
    "transformers.trainer_utils": _adapt_trainer_utils,
    "jax.distributed": _adapt_jax,
}


def adapt() -> None:
    adapting.ADAPTERS.update(_ADAPTERS)
    sys.meta_path.insert(0, adapting.AfterImport())
