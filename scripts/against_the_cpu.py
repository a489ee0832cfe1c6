"""Runs `edges` on a photograph and GPT-2 on its real weights, on a device and on the CPU.

It fails unless the pictures are within one grey level, the logits within 1e-3, and the tokens the
same. It needs NumPy and Pillow.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

ROOT = Path(__file__).resolve().parents[1]
PROMPT = "The best way to learn a language is"


def run(device: str, target: list[str], *arguments: str | Path) -> str:
    """Runs a program of the workspace, and shows what it printed."""
    command = ["cargo", "run", "--quiet", "--manifest-path", str(ROOT / "Cargo.toml"), *target]
    variables = os.environ | {"TENSOR_DEVICE": device}
    output = subprocess.check_output([*command, "--", *arguments], env=variables, text=True)
    print(output, end="", flush=True)
    return output


def main() -> int:
    """Gives the exit status."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", help="cuda, hip or wgpu, with an optional index")
    parser.add_argument("photograph", type=Path)
    parser.add_argument("model", type=Path, help="a folder as gpt2's --model takes it")
    parser.add_argument("--tokens", default="8")
    options = parser.parse_args()
    build = ["--release", "--no-default-features", "--features", options.device.split(":")[0]]
    edges = [*build, "--package", "edges", "--example", "edges"]
    gpt2 = [*build, "--package", "gpt2"]

    pictures, logits, texts = [], [], []
    with tempfile.TemporaryDirectory() as folder:
        picture, saved = Path(folder, "edges.png"), Path(folder, "logits.npy")
        for device in (options.device, "cpu"):
            # This one fails if the device is missing, where `edges` would take the CPU.
            flags = ["--device", device, "--tokens", options.tokens, "--model", options.model]
            texts.append(run(device, gpt2, *flags, "--logits", saved, PROMPT))
            logits.append(np.load(saved))
            run(device, edges, options.photograph, picture)
            pictures.append(np.asarray(Image.open(picture), dtype=int))
    levels, error = np.abs(pictures[0] - pictures[1]).max(), np.abs(logits[0] - logits[1]).max()
    is_same = texts[0] == texts[1]
    print(f"edges within {levels} grey levels, logits within {error:.1e}, same tokens: {is_same}")
    return 0 if levels <= 1 and error < 1e-3 and is_same else 1


if __name__ == "__main__":
    sys.exit(main())
