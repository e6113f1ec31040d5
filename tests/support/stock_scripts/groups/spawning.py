"""Starts its own processes on each machine, and takes RANK and WORLD_SIZE to count the machines."""

import os

import torch
import torch.distributed as dist
import torch.multiprocessing as mp

PER_MACHINE = 2


def train(local_rank, machine, machines):
    rank, size = machine * PER_MACHINE + local_rank, machines * PER_MACHINE
    dist.init_process_group("gloo", rank=rank, world_size=size)
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(1, 1, bias=False))
    model(torch.tensor([rank + 1.0])).backward()
    gradient = model.module.weight.grad.item()
    print(f"rank {rank} of {size}, local rank {local_rank}, gradient {gradient:g}\n", end="")
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    place = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
    mp.start_processes(train, place, nprocs=PER_MACHINE, start_method="fork")
