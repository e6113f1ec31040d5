"""Fits a line with Lightning, configured by Hydra, and logs where Hydra puts the run."""

import time

import hydra
import lightning
import torch
from torch.utils.data import DataLoader


class Model(lightning.LightningModule):
    def __init__(self, lr):
        super().__init__()
        self.save_hyperparameters()
        self.layer = torch.nn.Linear(8, 1)

    def loss(self, batch):
        return (self.layer(batch) - batch.sum(1, keepdim=True)).square().mean()

    def training_step(self, batch, _):
        time.sleep(0.02)
        self.log("train/loss", loss := self.loss(batch), prog_bar=True)
        return loss

    def validation_step(self, batch, _):
        self.log("val/loss", self.loss(batch), prog_bar=True)

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), self.hparams.lr)


@hydra.main(config_path=".", config_name="config", version_base=None)
def main(config):
    lightning.seed_everything(0)
    trainer = lightning.Trainer(**config.trainer, logger=hydra.utils.instantiate(config.logger))
    trainer.fit(Model(**config.model), DataLoader(torch.randn(200, 8), 4), DataLoader(torch.randn(32, 8), 32))


if __name__ == "__main__":
    main()
