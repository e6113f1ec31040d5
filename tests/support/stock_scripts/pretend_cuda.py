"""Runs the program that its arguments name, with a PyTorch that claims the GPUs in CUDA_VISIBLE_DEVICES.

Nothing can be computed on them. It shows what a framework concludes, and what its launcher starts.
"""

import os
import runpy
import sys

import accelerate.commands.launch  # noqa: F401
import torch
import torch.distributed as dist

gpus = len(list(filter(None, os.environ["CUDA_VISIBLE_DEVICES"].split(","))))
form_a_group = dist.init_process_group

torch.accelerator.current_accelerator = lambda *_, **__: torch.device("cuda")
torch.cuda.is_available = lambda: gpus > 0
torch.cuda.device_count = lambda: gpus
torch.cuda.set_device = lambda _: None
dist.init_process_group = lambda backend=None, **options: form_a_group("gloo", **options)

del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")
