"""One step with Lightning's Trainer, which is given only the options on the command line."""

import argparse

import lightning
import torch
from lightning.pytorch.utilities import rank_zero_only

parser = argparse.ArgumentParser(argument_default=argparse.SUPPRESS)
parser.add_argument("--devices", default=2)
parser.add_argument("--num_nodes", type=int)
options = parser.parse_args()
rank_zero_only(print)("only the first process prints this")


class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(1, 1, bias=False)

    def training_step(self, batch, _):
        return self.layer(batch * (self.global_rank + 1)).sum()

    def test_step(self, batch):
        self.log("output", self.layer(batch).sum(), sync_dist=True)

    def on_after_backward(self):
        place = f"rank {self.global_rank} of {self.trainer.world_size}, local rank {self.local_rank}"
        print(f"{place}, gradient {self.layer.weight.grad.item():g}\n", end="")

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)


trainer = lightning.Trainer(accelerator="cpu", max_steps=1, enable_progress_bar=False, **vars(options))
model, batches = Model(), torch.utils.data.DataLoader(torch.ones(8, 1))
trainer.fit(model, batches)
trainer.test(model, batches, verbose=False)
