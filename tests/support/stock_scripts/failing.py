"""Survives a missing module, as many scripts do, and then fails in the way that its last argument names."""

import logging
import os
import signal
import sys
import warnings

import torch
import torch.distributed as dist

try:
    import apex  # noqa: F401
except ImportError as error:
    warnings.warn(f"fused kernels are off: {error}", stacklevel=1)
    logging.exception("no apex")

WAY = sys.argv[-1]


def fail():
    if WAY == "killed":
        os.kill(os.getpid(), signal.SIGKILL)
    raise KeyError("lr") if WAY == "key" else torch.OutOfMemoryError("CUDA out of memory. Tried 2 GiB")


class Rows(torch.utils.data.Dataset):
    def __len__(self):
        return 64

    def __getitem__(self, _):
        if WAY == "bus":
            os.kill(os.getpid(), signal.SIGBUS)
        return fail() if WAY == "worker" else torch.zeros(2)


if WAY in ("bus", "worker"):
    list(torch.utils.data.DataLoader(Rows(), num_workers=1))
elif WAY == "lightning":
    import lightning

    class Model(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.layer = torch.nn.Linear(2, 1)

        def training_step(self, batch, _):
            return fail() if self.global_rank == 1 else self.layer(batch).sum()

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.1)

    trainer = lightning.Trainer(devices=2, accelerator="cpu", strategy="ddp", max_epochs=1, logger=False)
    trainer.fit(Model(), torch.utils.data.DataLoader(Rows()))
elif int(os.environ.get("WORLD_SIZE", 1)) > 1:
    dist.init_process_group("gloo")
    dist.barrier()
    if dist.get_rank() == 1:
        fail()
    dist.barrier()
else:
    fail()
