"""Checks the gpt2 command against Hugging Face transformers, and times both on the CPU.

It needs PyTorch, transformers and a C compiler, and fails if the logits or the greedy tokens
differ, or if the peak memory reaches 1.3 times the weights.
"""

import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from transformers import AutoTokenizer, GPT2LMHeadModel

REPOSITORY = "openai-community/gpt2"
ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("CARGO_TARGET_DIR") or ROOT / "target")
FILES = ["config.json", "tokenizer.json", "model.safetensors"]
FOLDER = Path([hf_hub_download(REPOSITORY, name) for name in FILES][0]).parent
SHORT = "The best way to learn a language is"
NEW_TOKENS, LONG_TOKENS, ROUNDS = 64, 512, 5


def ours(prompt: str, *options: str) -> tuple[str, list[float], int]:
    """The continuation, the two speeds, and the peak memory in bytes."""
    # A child of this process would count this process's memory as its own.
    timed = "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True); "
    timed += "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr)"
    command = [str(BUILD / "release" / "gpt2"), "--model", str(FOLDER), *options, prompt]
    done = subprocess.run([sys.executable, "-c", timed, *command], capture_output=True, check=True)
    report = done.stderr.decode()
    speeds = [float(it) for it in re.findall(r"([\d.]+) tokens/s", report)]
    return done.stdout.decode().removesuffix("\n"), speeds, int(report.split()[-1]) * 1024


def theirs(model: Any, ids: list[int], count: int) -> tuple[list[int], list[float], Any]:
    """The greedy tokens, the two speeds, and the logits that follow the prompt."""
    start = time.perf_counter()
    first = state = model(torch.tensor([ids]), logits_to_keep=1)
    read, tokens = time.perf_counter(), [int(first.logits[0, -1].argmax())]
    while len(tokens) < count:
        state = model(torch.tensor([tokens[-1:]]), past_key_values=state.past_key_values)
        tokens.append(int(state.logits[0, -1].argmax()))
    speeds = [len(ids) / (read - start), (count - 1) / (time.perf_counter() - read)]
    return tokens, speeds, first.logits[0, -1].numpy()


def beside_the_ceiling(weights: int) -> None:
    """A decoded token reads every weight, so a plain read of as many bytes takes turns with it."""
    program, source = BUILD / "ceilings", ROOT / "benches" / "peers" / "ceilings.c"
    flags = ["-O2", "-march=native", "-fopenmp", f"-DMIB={weights >> 20}"]
    subprocess.check_call(["cc", *flags, source, "-o", program])
    rounds = []
    for _ in range(ROUNDS):
        report = subprocess.check_output([program], text=True)
        ceiling = float(re.findall(r"read, GB/s\t([\d.]+)", report)[0])
        rounds.append((ours(SHORT, "--tokens", str(NEW_TOKENS))[1][1] * weights / 1e9, ceiling))
    own, ceiling = (statistics.median(it) for it in zip(*rounds, strict=True))
    print(f"decoding reads {own:.1f} GB/s, {own / ceiling:.0%} of the ceiling of {ceiling:.1f}")


@torch.inference_mode()
def main() -> int:
    """Gives the exit status."""
    build = ["cargo", "build", "--release", "--package", "gpt2", "--no-default-features"]
    subprocess.check_call(build, cwd=Path(__file__).parent)
    tokenizer = AutoTokenizer.from_pretrained(REPOSITORY)
    model = GPT2LMHeadModel.from_pretrained(REPOSITORY).eval()
    long = tokenizer.decode(tokenizer.encode(Path(__file__).read_text())[:LONG_TOKENS])

    agrees, peak = True, 0
    for prompt in (SHORT, long):
        ids = tokenizer.encode(prompt)
        tokens, _, logits = theirs(model, ids, NEW_TOKENS)
        with tempfile.NamedTemporaryFile() as file:
            text, _, memory = ours(prompt, "--tokens", str(NEW_TOKENS), "--logits", file.name)
            error = float(np.abs(np.load(file.name) - logits).max())
        is_same = text == tokenizer.decode(tokens).partition(tokenizer.eos_token)[0]
        agrees, peak = agrees and is_same and error < 1e-3, max(peak, memory)
        print(f"After {len(ids)} tokens: logits within {error:.1e}, same continuation: {is_same}")

    for name, prompt, count, clock in (("decoding", SHORT, NEW_TOKENS, 1), ("prompt", long, 1, 0)):
        rounds = []
        for _ in range(ROUNDS):
            other = theirs(model, tokenizer.encode(prompt), count)[1][clock]
            rounds.append((ours(prompt, "--tokens", str(count))[1][clock], other))
        own, other = (statistics.median(it) for it in zip(*rounds, strict=True))
        print(f"{name}: {own:.1f} tokens/s, transformers {other:.1f}, ratio {own / other:.2f}")
    weights = sum(it.nbytes for it in model.parameters())
    beside_the_ceiling(weights)
    print(f"peak memory: {peak / 1e6:.0f} MB, {peak / weights:.2f} times the weights")
    return 0 if agrees and peak < 1.3 * weights else 1


if __name__ == "__main__":
    sys.exit(main())
