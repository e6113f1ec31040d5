"""Trains a classifier on scikit-learn's handwritten digits with DistributedDataParallel.

It is a plain torch.distributed script. Of Rota it uses two folders and the `::value` line.
"""

import argparse
import os
from pathlib import Path

import torch
import torch.distributed as dist
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from torch import nn
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset


def load_data() -> tuple[TensorDataset, TensorDataset]:
    images, labels = load_digits(return_X_y=True)
    parts = train_test_split(images / 16, labels, test_size=0.2, stratify=labels, random_state=0)
    train_images, test_images, train_labels, test_labels = map(torch.tensor, parts)
    return TensorDataset(train_images.float(), train_labels), TensorDataset(test_images.float(), test_labels)


def build_model() -> nn.Module:
    return nn.Sequential(nn.Linear(64, 128), nn.ReLU(), nn.Linear(128, 10))


@torch.no_grad()
def accuracy(model: nn.Module, data: TensorDataset) -> float:
    images, labels = data.tensors
    return (model(images).argmax(1) == labels).float().mean().item()


def save(state: dict, path: Path) -> None:
    # A worker may be killed at any moment, so the file appears whole or not at all.
    partial = path.with_suffix(".partial")
    torch.save(state, partial)
    partial.replace(path)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--lr", type=float, default=1e-2)
    parser.add_argument("--epochs", type=int, default=30)
    options = parser.parse_args()

    dist.init_process_group("gloo")
    is_first = dist.get_rank() == 0
    print(f"rank {dist.get_rank()} of {dist.get_world_size()} is up")

    torch.manual_seed(0)
    train, test = load_data()
    model = build_model()
    optimizer = torch.optim.Adam(model.parameters(), lr=options.lr)
    checkpoint = Path(os.environ["ROTA_CHECKPOINT_DIR"], "latest.pt")
    epochs_done = 0
    if checkpoint.exists():
        state = torch.load(checkpoint)
        model.load_state_dict(state["model"])
        optimizer.load_state_dict(
            state["optimizer"] | {"param_groups": optimizer.state_dict()["param_groups"]}
        )
        epochs_done = state["epoch"]
        print(f"resuming after epoch {epochs_done}")

    parallel = DistributedDataParallel(model)
    sampler = DistributedSampler(train)
    batches = DataLoader(train, batch_size=32, sampler=sampler)
    for epoch in range(epochs_done + 1, options.epochs + 1):
        sampler.set_epoch(epoch)
        for images, labels in batches:
            loss = nn.functional.cross_entropy(parallel(images), labels)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        if is_first:
            save(
                {"model": model.state_dict(), "optimizer": optimizer.state_dict(), "epoch": epoch}, checkpoint
            )
            print(f"epoch {epoch}: loss {loss.item():.4f}")

    if is_first:
        save(model.state_dict(), Path(os.environ["ROTA_OUTPUT_DIR"], "model.pt"))
        print(f"::value test_accuracy={accuracy(model, test):.4f}")
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
