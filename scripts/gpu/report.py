"""Runs the tests on this machine's CUDA device, then times the workloads beside PyTorch.

It prints a report in Markdown, and fails if a test or a workload does. A missed target is reported.
"""

import argparse
import importlib.util
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

HERE = Path(__file__).resolve().parent
# Each test binary, and what the names of its GPU tests start with.
TESTS = dict.fromkeys(["behaviour", "everyday", "derivatives", "soundness", "library", "gpu"], "")
TESTS["lowering"] = "gpu::tests"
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
                command, env=self.variables, cwd=HERE / "data", capture_output=True, timeout=left
            )
        except subprocess.TimeoutExpired as late:
            return False, (late.stdout or b"").decode(), "it ran out of time"
        return done.returncode == 0, done.stdout.decode(), done.stderr.decode()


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


def run_examples(runner: Runner) -> bool:
    """Each checks its own result. The second run of `edges` finds its cubins on disk."""
    passed = True
    for name in ("edges", "edges", "cudarc"):
        start = time.monotonic()
        succeeded, output, errors = runner.run(HERE / name)
        print(f"`{name}`, {time.monotonic() - start:.1f} s:\n\n```\n{output}{errors}```\n")
        passed &= succeeded
    return passed


def run_python(runner: Runner) -> bool:
    """Kernels on PyTorch's streams, and then training in two processes, which takes two cards."""
    folder, passed = HERE / "python" / "tests", True
    for name, cards in [("test_cuda.py", []), ("test_distributed.py", every_card())]:
        variables = ["env", *cards, f"PYTHONPATH={folder}"]
        tests = ["-m", "unittest", "discover", "--verbose", "-s", str(folder), "-p", name]
        succeeded, _, errors = runner.run(*variables, sys.executable, *tests)
        print(f"`{name}`:\n\n```\n{errors.strip()[-3000:]}\n```\n")
        passed &= succeeded
    return passed


def every_card() -> list[str]:
    """What `env` takes to show the cards that this process was given."""
    name = "CUDA_VISIBLE_DEVICES"
    return [f"{name}={os.environ[name]}"] if name in os.environ else ["-u", name]


def run_workloads(runner: Runner, is_small: bool) -> tuple[bool, list[Timing]]:
    """One at a time, so that nothing else is on the device."""
    flags = ["--bench", "--small", "--once"] if is_small else ["--bench"]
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
        goals.append(("90% of copy", timing.bytes / timing.seconds >= 0.9 * bandwidth))
    if timing.name in ("softmax", "layer_norm") and len(timing.peers) == 2:
        goals.append(("level with torch.compile", timing.seconds <= timing.peers[1]))
    if timing.name == "matmul_f16" and timing.peers:
        share = timing.peers[0] / timing.seconds
        goals.append((f"half of cuBLAS ({share:.0%})", share >= 0.5))
    if timing.name == "launch":
        goals.append(("5 us on the host", timing.seconds <= 5e-6))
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


def report(folder: str, seconds: float) -> bool:
    """Whether everything that ran was right."""
    is_emulated = "CUDA_EMULATOR" in os.environ
    variables = {"TENSOR_DEVICE": "cuda", "TENSOR_CACHE_DIR": folder, "RUST_BACKTRACE": "0"}
    variables |= {"TENSOR_REQUIRE_GPU": "1", "TENSOR_REQUIRE_CUDA": "1"}
    # The tests take every card that they see.
    variables["CUDA_VISIBLE_DEVICES"] = os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]
    runner = Runner(variables, seconds)
    _, device, errors = runner.run(HERE / "workloads", "none")
    if "(cuda:" not in device:
        sys.exit(errors)
    print(f"# {device.strip()}\n")
    if is_emulated:
        print("This is the emulator. The sizes are small, and the times say nothing of a card.\n")

    passed = run_examples(runner)
    passed &= run_tests(Runner(variables, seconds * TESTS_SHARE_OF_TIME))
    finished, timings = run_workloads(runner, is_small=is_emulated)
    if importlib.util.find_spec("torch"):
        passed &= run_python(runner)
        run_peers(runner, timings, "cpu" if is_emulated else "cuda")
    else:
        print("PyTorch is not installed, so there are no peers and no tests from Python.\n")
    if timings:
        print_table(timings, has_targets=not is_emulated)
    return passed and finished


def main() -> int:
    """Gives the exit status."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=7.5, help="stop after this long")
    seconds = parser.parse_args().minutes * 60
    start = time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        passed = report(folder, seconds)
    print(f"\nThe report took {time.monotonic() - start:.0f} seconds.")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
