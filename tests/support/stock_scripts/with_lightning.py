"""Trains a linear model with Lightning, and goes on from the newest checkpoint in ./lightning_logs."""

import argparse
import glob
import os
import time

import lightning
import torch
from lightning.pytorch.callbacks import ModelCheckpoint

parser = argparse.ArgumentParser()
parser.add_argument("--lr", type=float)
options = parser.parse_args()


class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(8, 1)

    def training_step(self, batch, _):
        return (self.layer(batch) - batch.sum(1, keepdim=True)).square().mean()

    def on_train_batch_end(self, *_):
        print(f"step {self.global_step} done")
        time.sleep(0.1)

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), options.lr)


torch.manual_seed(0)
trainer = lightning.Trainer(
    accelerator="cpu",
    strategy="ddp",
    devices=1,
    num_nodes=2,
    max_steps=150,
    enable_progress_bar=False,
    callbacks=[ModelCheckpoint(save_last=True)],
)
newest = max(glob.glob("lightning_logs/*/checkpoints/last.ckpt"), key=os.path.getmtime, default=None)
trainer.fit(Model(), torch.utils.data.DataLoader(torch.randn(80, 8), batch_size=4), ckpt_path=newest)
