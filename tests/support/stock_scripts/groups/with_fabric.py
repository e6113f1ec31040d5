"""One step with Lightning Fabric, on two devices of each machine."""

import torch
from lightning.fabric import Fabric

fabric = Fabric(accelerator="cpu", devices=2)
fabric.launch()
model = fabric.setup(torch.nn.Linear(1, 1, bias=False))
fabric.backward(model(torch.tensor([fabric.global_rank + 1.0])).sum())
place = f"rank {fabric.global_rank} of {fabric.world_size}, local rank {fabric.local_rank}"
print(f"{place}, gradient {model.weight.grad.item():g}\n", end="")
fabric.barrier()
