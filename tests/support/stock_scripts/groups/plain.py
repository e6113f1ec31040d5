"""Data-parallel training with torch.distributed, for one process that something else has started."""

import os

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
local_rank = int(os.environ["LOCAL_RANK"])
rank, size = dist.get_rank(), dist.get_world_size()

model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(1, 1, bias=False))
model(torch.tensor([rank + 1.0])).backward()
print(
    f"rank {rank} of {size}, local rank {local_rank}, gradient {model.module.weight.grad.item():g}\n", end=""
)
dist.barrier()
dist.destroy_process_group()
