"""Trains alone, unless a rank in the environment shows that a launcher started it."""

import os

import torch
import torch.distributed as dist

model, rank, size = torch.nn.Linear(1, 1, bias=False), 0, 1
if "RANK" in os.environ and "WORLD_SIZE" in os.environ:
    torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    dist.init_process_group("nccl")
    rank, size = dist.get_rank(), dist.get_world_size()
    model = torch.nn.parallel.DistributedDataParallel(model.cuda())
model(torch.tensor([rank + 1.0])).backward()
print(f"rank {rank} of {size}, local rank 0, gradient {next(model.parameters()).grad.item():g}")
