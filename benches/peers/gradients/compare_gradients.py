"""Checks our gradients against PyTorch's, and times them beside PyTorch and JAX on two threads."""

import argparse
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
import problems
from numpy.typing import NDArray

HERE = Path(__file__).resolve().parent
BUILD = Path(os.environ.get("CARGO_TARGET_DIR") or HERE.parents[2] / "target")
THREADS = 2
ENVIRONMENT = os.environ | {
    **{f"{pool}_NUM_THREADS": str(THREADS) for pool in ("OMP", "MKL", "RAYON")},
    # Keep freed memory, so that a peer that has to allocate pays no page faults.
    "GLIBC_TUNABLES": "glibc.malloc.mmap_max=0:glibc.malloc.hugetlb=1"
    f":glibc.malloc.trim_threshold={1 << 34}",
    "TORCHINDUCTOR_COMPILE_THREADS": "1",
}


def measure(name: str, peers: list[str], rounds: int) -> dict[str, float]:
    """The lowest median of each. It fails if a gradient differs from that of the first peer."""
    times: dict[str, float] = {}
    expected: dict[str, NDArray[Any]] = {}
    with tempfile.TemporaryDirectory() as folder:
        for position, array in enumerate(problems.inputs(name)):
            np.save(Path(folder, f"{position}.npy"), array)
        for peer in [*peers, "ours"] * rounds:
            command = [sys.executable, "-B", str(HERE / "peer.py"), peer]
            command = [str(BUILD / "release" / "peer-gradients")] if peer == "ours" else command
            printed = subprocess.check_output([*command, name, folder], env=ENVIRONMENT)
            for line in printed.splitlines():
                for part, time in json.loads(line).items():
                    times[part] = min(time, times.get(part, math.inf))
            found = {it.name: np.load(it) for it in Path(folder).glob("result_*")}
            for file, wanted in (expected := expected or found).items():
                tolerance = (1e-9 if name in problems.GRADBENCH else 1e-4) * np.abs(wanted).max()
                if not np.abs(found[file] - wanted).max() <= tolerance:
                    sys.exit(f"{name}: {file} of {peer} differs from that of {peers[0]}")
                Path(folder, file).unlink()
    return times


def table(names: list[str], ours: str, peers: list[str], rounds: int) -> None:
    """The peers are compared with our time for `ours`."""
    titles = ["Workload", "Forward, ms", "Backward, ms", "Ratio", f"{ours.title()}, ms", *peers]
    print(f"\n| {' | '.join(titles)} |\n{'| --- ' * len(titles)}|")
    gains = []
    for name in names:
        it = measure(name, peers, rounds)
        gains.append([it[peer] / it[ours] for peer in peers])
        if "forward" in it:
            it["ratio"] = it["backward"] / it["forward"]
        parts = ("forward", "backward", "ratio", ours)
        cells = (f"{it[part]:.3g}" if part in it else "" for part in parts)
        ratios = (f"{gain:.3g}x" for gain in gains[-1])
        print(f"| {' | '.join([name, *cells, *ratios])} |", flush=True)
    means = (f"{statistics.geometric_mean(it):.3g}x" for it in zip(*gains, strict=True))
    print(f"| geometric mean | | | | | {' | '.join(means)} |")


def main() -> None:
    known = [*problems.LAYERS, *problems.GRADBENCH, *problems.OPERATIONS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", nargs="*", help=f"default: {', '.join(known)}")
    parser.add_argument("--rounds", type=int, default=1, help="each figure is the best of so many")
    options = parser.parse_args()
    if options.rounds < 1 or not set(options.workload) <= set(known):
        parser.error("there is no such workload, or no round")
    subprocess.check_call(["cargo", "build", "--release", "-p", "peer-gradients"], cwd=HERE)
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:THREADS])
    tables: tuple[tuple[Collection[str], str, list[str]], ...] = (
        (problems.LAYERS, "both", ["torch.compile"]),
        (problems.GRADBENCH, "gradient", ["jax"]),
        (problems.OPERATIONS, "call", []),
    )
    for group, ours, others in tables:
        if names := [it for it in options.workload or known if it in group]:
            table(names, ours, ["torch", *others], options.rounds)


if __name__ == "__main__":
    main()
