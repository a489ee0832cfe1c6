"""Checks and times our kernels and each peer's, one process after another."""

import argparse
import json
import math
import os
import subprocess
import sys
from pathlib import Path

import tables
import workloads

HERE = Path(__file__).resolve().parent
DEFAULT_DIR = Path(os.environ.get("TMPDIR") or "/tmp", "peers")
PEERS_DIR = Path(os.environ.get("PEERS_DIR") or DEFAULT_DIR).resolve()
CACHE = PEERS_DIR / "cache"
BUILD = Path(os.environ.get("CARGO_TARGET_DIR") or HERE.parents[1] / "target")

# Peer -> its environment under PEERS_DIR, and its script.
PEERS = {
    "best": ("venv", "peer_rust.py"),
    "plain": ("venv", "peer_rust.py"),
    "mojo": ("venv", "peer_mojo.py"),
    "numba": ("venv", "peer_numba.py"),
    "onnxruntime": ("venv", "peer_onnxruntime.py"),
    "torch": ("torch", "peer_torch.py"),
    "torch.compile": ("torch", "peer_torch_compile.py"),
    "faer": ("venv", "peer_rust.py"),
    "ndarray": ("venv", "peer_rust.py"),
    "numpy": ("venv", "peer_numpy.py"),
    "tvm": ("venv", "peer_tvm.py"),
}


def environment(peer: str = "") -> dict[str, str]:
    env = dict(os.environ)
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):  # let OpenBLAS detect the CPU
        env.pop(name, None)
    for pool in ("OMP", "MKL", "NUMBA", "TVM", "RAYON", "MATMUL"):
        env[f"{pool}_NUM_THREADS"] = str(workloads.THREADS)
    return env | {
        # In the other peers OpenBLAS only computes references, and needs no pool.
        "OPENBLAS_NUM_THREADS": str(workloads.THREADS) if peer == "numpy" else "1",
        # Keep freed memory, so that a peer that has to allocate pays no page faults.
        "GLIBC_TUNABLES": "glibc.malloc.mmap_max=0:glibc.malloc.hugetlb=1"
        f":glibc.malloc.trim_threshold={1 << 34}",
        "MODULAR_TELEMETRY_ENABLED": "0",
        "MODULAR_CRASH_REPORTING_ENABLED": "0",
        "ORT_DISABLE_TELEMETRY": "1",
        "PEERS_DIR": str(PEERS_DIR),
        "PYTHONPYCACHEPREFIX": str(CACHE / "python"),
        "MODULAR_CACHE_DIR": str(CACHE / "mojo"),
        "TORCHINDUCTOR_CACHE_DIR": str(CACHE / "inductor"),
        "TORCHINDUCTOR_COMPILE_THREADS": "1",  # no compile workers behind the timings
        "RUST_LIBRARY": str(BUILD / "release" / "libpeer_kernels.so"),
        "VARIANT": peer,
    }


def run_peer(peer: str, medians: tables.Medians) -> bool:
    """Keeps the peer's lowest times in `medians`. Returns whether every result was right."""
    folder, script = PEERS[peer]
    command = [str(PEERS_DIR / folder / "bin" / "python"), str(HERE / script), *medians]
    done = subprocess.run(
        command, env=environment(peer), stdout=subprocess.PIPE, text=True, check=False
    )
    records = [json.loads(line) for line in done.stdout.splitlines() if line.startswith('{"')]
    for record in records:
        if "version" in record:
            print(f"{peer}: {record['version']}", file=sys.stderr)
        if "median" in record:
            times = medians[record["workload"]]
            times[peer] = min(record["median"], times.get(peer, math.inf))
    return done.returncode == 0 and not any("error" in record for record in records)


def ceilings() -> dict[str, float]:
    flags = ["-O2", "-march=native", "-fopenmp", "-fno-tree-loop-distribute-patterns"]
    subprocess.check_call(["gcc", *flags, HERE / "ceilings.c", "-o", CACHE / "ceilings"])
    lines = subprocess.check_output([CACHE / "ceilings"], text=True).splitlines()
    return {name: float(median) for name, median, _ in (line.split("\t") for line in lines)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", nargs="*", help="default: all")
    parser.add_argument("--peer", action="append", choices=PEERS, help="repeatable; default: all")
    parser.add_argument("--chart", type=Path, default=BUILD / "peers.svg", help="where it goes")
    parser.add_argument("--rounds", type=int, default=1, help="each figure is the best of so many")
    args = parser.parse_intermixed_args()
    if args.rounds < 1:
        parser.error("--rounds must be at least 1")
    for name in args.workload:
        if name not in workloads.SHAPES:
            parser.error(f"no workload {name!r}; choose from {', '.join(workloads.SHAPES)}")
    peers = list(dict.fromkeys(["best", "plain", *(args.peer or PEERS)]))

    features = ",".join(peer for peer in peers if peer in ("faer", "ndarray"))
    build = ["cargo", "build", "--release", "-p", "peer-kernels", "--features", features]
    subprocess.check_call(build, cwd=HERE)
    CACHE.mkdir(exist_ok=True)
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: workloads.THREADS])
    medians: tables.Medians = {name: {} for name in args.workload or workloads.SHAPES}
    failed: set[str] = set()
    highest: dict[str, float] = {}
    for _ in range(args.rounds):
        failed |= {peer for peer in peers if not run_peer(peer, medians)}
        highest = {name: max(rate, highest.get(name, 0)) for name, rate in ceilings().items()}
    tables.print_tables(medians, peers, highest)
    tables.draw(medians, args.chart)
    if failed:
        sys.exit(f"wrong or missing results from: {', '.join(sorted(failed))}")


if __name__ == "__main__":
    main()
