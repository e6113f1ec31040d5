"""One step with DeepSpeed."""

import argparse
import os

import deepspeed
import torch

parser = argparse.ArgumentParser()
parser.add_argument("--local_rank", type=int)
parser.parse_args()

# On CPUs, DeepSpeed would first spend a minute compiling a faster all-reduce.
deepspeed.ops.__compatible_ops__["deepspeed_shm_comm"] = False
deepspeed.init_distributed()
model = torch.nn.Linear(1, 1, bias=False)
engine, *_ = deepspeed.initialize(
    model=model,
    optimizer=torch.optim.SGD(model.parameters(), 0.1),
    config={"train_micro_batch_size_per_gpu": 1},
)
engine.backward(engine(torch.tensor([engine.global_rank + 1.0])).sum())
place = f"rank {engine.global_rank} of {engine.world_size}, local rank {engine.local_rank}"
print(f"{place}, gradient {model.weight.grad.item():g}\n", end="")
print(f"devices {os.environ.get('CUDA_VISIBLE_DEVICES')} at port {os.environ['MASTER_PORT']}\n", end="")
deepspeed.comm.barrier()
deepspeed.comm.destroy_process_group()
