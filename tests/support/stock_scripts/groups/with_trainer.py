"""One step with Hugging Face's Trainer."""

import torch
from transformers import Trainer, TrainerCallback, TrainingArguments

arguments = TrainingArguments("out", max_steps=1, max_grad_norm=0, disable_tqdm=True, report_to=[])


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(1, 1, bias=False)

    def forward(self, inputs):
        return {"loss": self.layer(inputs * (arguments.process_index + 1)).mean()}


class Report(TrainerCallback):
    def on_pre_optimizer_step(self, args, state, control, model, **_):
        place = f"rank {args.process_index} of {args.world_size}, local rank {args.local_process_index}"
        print(f"{place}, gradient {model.layer.weight.grad.item():g}\n", end="")


trainer = Trainer(Model(), arguments, train_dataset=[{"inputs": torch.ones(1)}] * 64, callbacks=[Report()])
trainer.train()
trainer.accelerator.wait_for_everyone()
trainer.accelerator.end_training()
