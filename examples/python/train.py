"""Trains a small model that uses our operators, and saves its weights.

    python train.py weights.pt                        in one process
    torchrun --nproc-per-node 2 train.py weights.pt   in two, each on half of every batch

Each process takes a GPU if there are enough, with NCCL. Otherwise they use the CPU and gloo.
"""

import os
import sys

import my_ops
import torch
from torch import Tensor, distributed, nn

WIDTH, BATCH, STEPS = 16, 32, 30


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(WIDTH))
        self.widen, self.narrow = nn.Linear(WIDTH, 4 * WIDTH), nn.Linear(2 * WIDTH, WIDTH)

    def forward(self, x: Tensor) -> Tensor:
        gate, up = self.widen(my_ops.rms_norm(x, self.weight, 1e-5)).chunk(2, dim=-1)
        return x + self.narrow(my_ops.swiglu(gate, up))


def train(path: str) -> None:
    rank, count = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
    has_gpus = torch.cuda.device_count() >= int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    device = torch.device(f"cuda:{os.environ.get('LOCAL_RANK', 0)}" if has_gpus else "cpu")
    if has_gpus:
        torch.cuda.set_device(device)
    torch.manual_seed(0)
    block = Block().to(device, torch.float64)
    model: nn.Module = block
    if count > 1:
        distributed.init_process_group("nccl" if has_gpus else "gloo")
        model = nn.parallel.DistributedDataParallel(block)
    optimiser = torch.optim.AdamW(model.parameters(), lr=1e-2)
    for step in range(STEPS):
        x = torch.randn(BATCH, WIDTH, dtype=torch.float64)[rank::count].to(device)
        loss = nn.functional.mse_loss(model(x), x.sin())
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        if rank == 0 and step in (0, STEPS - 1):
            print(f"step {step} on {device}: loss {loss.item():.4f}")
    if rank == 0:
        torch.save(block.cpu().state_dict(), path)
    if count > 1:
        distributed.destroy_process_group()


if __name__ == "__main__":
    train(sys.argv[1])
