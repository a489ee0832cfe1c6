"""Runs the tests on this machine's GPU, then times the workloads beside PyTorch.

It prints a report in Markdown, and fails if a test or a workload does. A missed target is reported.
"""

import argparse
import importlib.util
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

HERE = Path(__file__).resolve().parent
# Each test binary, and what the names of its GPU tests start with.
TESTS = {"behaviour": "", "library": "", "gpu": "", "lowering": "gpu::tests"}
TESTS_SHARE_OF_TIME = 0.5
# Each process holds a context and pools of its own on the device.
MOST_PROCESSES = 12


@dataclass
class Timing:
    """One line from the workloads, and then PyTorch's seconds, eager and compiled."""

    name: str
    seconds: float
    bytes: int
    operations: int
    extents: list[str]
    peers: list[float] = field(default_factory=list)


class Runner:
    """Runs commands until a deadline."""

    def __init__(self, variables: dict[str, str], seconds: float) -> None:
        self.variables = os.environ | variables
        self.deadline = time.monotonic() + seconds

    def run(self, *command: str | Path) -> tuple[bool, str, str]:
        """Whether it succeeded in time, and its two outputs."""
        left = self.deadline - time.monotonic()
        if left <= 0:
            return False, "", "no time was left to start it"
        try:
            done = subprocess.run(
                command, env=self.variables, capture_output=True, timeout=left, check=False
            )
        except subprocess.TimeoutExpired as late:
            return False, (late.stdout or b"").decode(), "it ran out of time"
        return done.returncode == 0, done.stdout.decode(), done.stderr.decode()


def cuda_variables() -> dict[str, str]:
    """Finds NVRTC in PyTorch's wheels or in the toolkit, and hides the same GPU's Vulkan driver."""
    wheels = importlib.util.find_spec("nvidia")
    roots = [Path(it) / "cu13" for it in (wheels and wheels.submodule_search_locations) or []]
    folders = [*(root / "lib" for root in roots), Path("/usr/local/cuda/lib64")]
    path = [*(str(it) for it in folders if it.exists()), os.environ.get("LD_LIBRARY_PATH", "")]
    return {
        "LD_LIBRARY_PATH": os.pathsep.join(filter(None, path)),
        "CUDA_PATH": str(HERE / "cuda"),
        "VK_DRIVER_FILES": os.devnull,
    }


def run_tests(runner: Runner) -> bool:
    """Each test has a process of its own, so that they compile side by side and fail alone."""
    tests = []
    for binary, prefix in TESTS.items():
        is_listed, listing, errors = runner.run(HERE / "tests" / binary, "--list", prefix)
        if not is_listed or ": test" not in listing:
            print(f"`{binary}` lists no tests: {errors.strip()}\n")
            return False
        names = (it.removesuffix(": test") for it in listing.splitlines() if it.endswith(": test"))
        tests += [(binary, name) for name in names]
    with ThreadPoolExecutor(min(os.cpu_count() or 1, MOST_PROCESSES)) as pool:
        runs = pool.map(lambda it: runner.run(HERE / "tests" / it[0], "--exact", it[1]), tests)
        failures = [(test, run) for test, run in zip(tests, runs, strict=True) if not run[0]]
    print(f"{len(tests) - len(failures)} of {len(tests)} tests passed.\n")
    for (binary, name), (_, output, errors) in failures:
        print(f"`{binary}`, `{name}`:\n\n```\n{(output + errors).strip()[-1500:]}\n```\n")
    return not failures


def run_workloads(runner: Runner, is_small: bool) -> tuple[bool, list[Timing]]:
    """One at a time, so that nothing else is on the device."""
    flags = ["--bench", "--small"] if is_small else ["--bench"]
    succeeded, output, errors = runner.run(HERE / "workloads", *flags)
    if not succeeded:
        print(f"The workloads failed:\n\n```\n{errors.strip()}\n```\n")
    lines = [line.split() for line in output.splitlines()[1:]]
    return succeeded, [Timing(it[0], float(it[1]), int(it[2]), int(it[3]), it[4:]) for it in lines]


def run_peers(runner: Runner, timings: list[Timing], device: str) -> None:
    """Those that a target needs go first, in case time runs out."""
    is_needed = ("softmax", "layer_norm", "matmul_f16", "copy")
    for timing in sorted(timings, key=lambda it: it.name not in is_needed):
        if timing.name != "launch":
            script = HERE / "peers.py"
            done = runner.run(sys.executable, script, device, timing.name, *timing.extents)
            timing.peers = [float(line) for line in done[1].split()]
            if not done[0]:
                print(f"PyTorch did not finish `{timing.name}`: {done[2].strip()[-200:]}\n")


def target(timing: Timing, bandwidth: float) -> str:
    """What is asked of a workload on an H100, and whether this run meets it."""
    goals = []
    if timing.bytes and not timing.operations:
        goals.append(("85% of copy", timing.bytes / timing.seconds >= 0.85 * bandwidth))
    if timing.name in ("softmax", "layer_norm") and len(timing.peers) == 2:
        goals.append(("level with torch.compile", timing.seconds <= timing.peers[1]))
    if timing.name == "matmul_f16" and timing.peers:
        goals.append(("half of cuBLAS", timing.seconds <= 2 * timing.peers[0]))
    if timing.name == "launch":
        goals.append(("10 us on the host", timing.seconds <= 10e-6))
    return "; ".join(f"{goal}: {'met' if is_met else 'MISSED'}" for goal, is_met in goals)


def print_table(timings: list[Timing], has_targets: bool) -> None:
    """The faster of our copy and PyTorch's sets the bandwidth."""
    copy = next(it for it in timings if it.name == "copy")
    bandwidth = copy.bytes / min([copy.seconds, *copy.peers[: int(has_targets)]])
    print(f"Copy bandwidth: {bandwidth / 1e9:.1f} GB/s. Times are in microseconds.\n")
    print("| Workload | Extents | Ours | Rate | PyTorch eager | torch.compile | Targets |")
    print("| --- | --- | --- | --- | --- | --- | --- |")
    for it in timings:
        rate = f"{it.bytes / it.seconds / bandwidth:.0%} of copy" if it.bytes else ""
        if it.operations:
            rate = f"{it.operations / it.seconds / 1e9:.1f} GFLOP/s"
        peers = [*(f"{peer * 1e6:.1f}" for peer in it.peers), "", ""][:2]
        cells = [it.name, " x ".join(it.extents), f"{it.seconds * 1e6:.1f}", rate, *peers]
        print(f"| {' | '.join(cells)} | {target(it, bandwidth) if has_targets else ''} |")


def main() -> int:
    """Gives the exit status."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=7.5, help="stop after this long")
    seconds = parser.parse_args().minutes * 60
    start = time.monotonic()

    is_cuda = shutil.which("nvidia-smi") is not None
    variables = {"TENSOR_DEVICE": "gpu", "TENSOR_REQUIRE_GPU": "1", "RUST_BACKTRACE": "0"}
    variables |= cuda_variables() if is_cuda else {}
    runner = Runner(variables, seconds)
    _, device, errors = runner.run(HERE / "workloads", "none")
    if ("(cuda:" if is_cuda else "(wgpu:") not in device:
        sys.exit(f"no {'CUDA device with NVRTC 13' if is_cuda else 'GPU'} was found\n{errors}")
    print(f"# {device.strip()}\n")
    if not is_cuda:
        print("This is not a CUDA device. The sizes are small, and PyTorch runs on the CPU.\n")

    passed = run_tests(Runner(variables, seconds * TESTS_SHARE_OF_TIME))
    finished, timings = run_workloads(runner, is_small=not is_cuda)
    run_peers(runner, timings, "cuda" if is_cuda else "cpu")
    if timings:
        print_table(timings, has_targets=is_cuda)
    print(f"\nThe report took {time.monotonic() - start:.0f} seconds.")
    return 0 if passed and finished else 1


if __name__ == "__main__":
    sys.exit(main())
