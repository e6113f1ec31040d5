"""One step with Accelerate."""

import torch
from accelerate import Accelerator

accelerator = Accelerator()
model = accelerator.prepare(torch.nn.Linear(1, 1, bias=False))
rank = accelerator.process_index
accelerator.backward(model(torch.tensor([rank + 1.0], device=accelerator.device)).sum())
place = f"rank {rank} of {accelerator.num_processes}, local rank {accelerator.local_process_index}"
print(f"{place}, gradient {next(model.parameters()).grad.item():g}\n", end="")
accelerator.wait_for_everyone()
accelerator.end_training()
