"""Hugging Face's Trainer ends with its best checkpoint, which is not its last. Options are its own."""

import torch
from transformers import HfArgumentParser, Trainer, TrainingArguments

(arguments,) = HfArgumentParser(TrainingArguments).parse_args_into_dataclasses()


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(1, 1, bias=False)

    def forward(self, inputs, labels):
        return {"loss": self.layer(inputs).mean()}


rows = [{"inputs": torch.ones(1), "labels": torch.ones(1)}] * 16
trainer = Trainer(Model(), arguments, train_dataset=rows, eval_dataset=rows)
trainer.train()
print(f"weight {trainer.model.layer.weight.item()}\n", end="")
trainer.accelerator.wait_for_everyone()
trainer.accelerator.end_training()
