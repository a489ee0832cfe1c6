"""Checks `gpt2 train` against Hugging Face transformers, and times both on the CPU.

It needs PyTorch and transformers, and fails if any of ten losses differs by 1e-3. They are
compared with its run in float64, since its own rounding in float32 can move them by more.
"""

import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from huggingface_hub import hf_hub_download

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("CARGO_TARGET_DIR") or ROOT / "target")
FILES = ["config.json", "tokenizer.json", "model.safetensors"]
FOLDER = Path([hf_hub_download("openai-community/gpt2", name) for name in FILES][0]).parent
TEXT = ROOT / "LICENSE-APACHE"
STEPS, BATCH, LENGTH, RATE, ROUNDS = 10, 4, 128, 1e-4, 2


def train_with_pytorch(dtype: str) -> None:
    """Prints what the command does. Dropout is off, and AdamW is the fused one."""
    import torch
    from tokenizers import Tokenizer
    from transformers import GPT2LMHeadModel

    model = GPT2LMHeadModel.from_pretrained(FOLDER).to(getattr(torch, dtype)).eval()
    optimiser = torch.optim.AdamW(model.parameters(), lr=RATE, fused=True)
    ids = Tokenizer.from_file(str(FOLDER / "tokenizer.json")).encode(TEXT.read_text()).ids
    passages = torch.tensor(ids).unfold(0, LENGTH + 1, LENGTH)
    for step in range(STEPS):
        start = time.perf_counter()
        batch = passages[torch.arange(step * BATCH, (step + 1) * BATCH) % len(passages)]
        logits = model(batch[:, :-1], use_cache=False).logits.flatten(0, 1)
        loss = torch.nn.functional.cross_entropy(logits, batch[:, 1:].flatten())
        del logits
        loss.backward()
        optimiser.step()
        optimiser.zero_grad()
        print(f"step {step + 1}: loss {loss.item():.6f}, {time.perf_counter() - start:.3f} s")


def measure(command: list[str]) -> tuple[list[float], float, int]:
    """The losses, the median seconds of the steps after the first, and the peak memory in bytes."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as child:
        steps = re.findall(r"loss ([\d.]+), ([\d.]+) s", "".join(child.stdout or []))
        usage = os.wait4(child.pid, 0)[2]
    if len(steps) != STEPS:
        sys.exit(f"`{' '.join(command)}` failed")
    seconds = statistics.median(float(it) for _, it in steps[1:])
    return [float(loss) for loss, _ in steps], seconds, usage.ru_maxrss * 1024


def main() -> int:
    """Gives the exit status."""
    build = ["cargo", "build", "--release", "--package", "gpt2", "--no-default-features"]
    subprocess.check_call(build, cwd=ROOT)
    options = {"model": FOLDER, "steps": STEPS, "batch": BATCH, "length": LENGTH, "rate": RATE}
    command = [str(BUILD / "release" / "gpt2"), "train", str(TEXT)]
    command += [f"--{name}={value}" for name, value in options.items()]
    rounds = []
    for _ in range(ROUNDS):
        with tempfile.TemporaryDirectory() as out:
            theirs = measure([sys.executable, __file__, "float32"])
            rounds.append((measure([*command, f"--out={out}"]), theirs))
    ours, theirs = (min(runs, key=lambda it: it[1]) for runs in zip(*rounds, strict=True))
    exact = measure([sys.executable, __file__, "float64"])[0]
    error, their_error = (
        max(abs(a - b) for a, b in zip(it[0], exact, strict=True)) for it in (ours, theirs)
    )
    print(f"losses from {ours[0][0]} to {ours[0][-1]}, within {error:.1e} of PyTorch's in float64")
    print(f"its own in float32 are within {their_error:.1e} of those")
    print(f"a step: {ours[1]:.2f} s, PyTorch {theirs[1]:.2f} s, ratio {theirs[1] / ours[1]:.2f}")
    print(f"peak memory: {ours[2] / 1e6:.0f} MB, PyTorch {theirs[2] / 1e6:.0f} MB")
    return 0 if error < 1e-3 else 1


if __name__ == "__main__":
    if sys.argv[1:]:
        train_with_pytorch(sys.argv[1])
    else:
        sys.exit(main())
