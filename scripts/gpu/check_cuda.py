"""The work of scripts/check-cuda.

With TENSOR_CUDA_DIR set, a launch on any GPU also writes the source that an H100 would be given.
This collects those from the tests and from the timed workloads, and compiles them.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from nvrtc import Compiled, CompileError, Compiler

OUTPUT = Path("target/cuda").resolve()
KERNEL_FOLDERS = ["tensor-kernels/src", "src", "examples"]

INSTRUCTIONS = {
    "16-byte loads": r"ld\.global(\.nc)?\.(v4\.[a-z]32|v2\.[a-z]64)",
    "16-byte stores": r"st\.global\.(v4\.[a-z]32|v2\.[a-z]64)",
    "shuffles": r"shfl\.sync",
    "shared memory": r"ld\.shared",
    "shared atomics": r"(atom|red)\.shared",
    "fused multiply-adds": r"fma\.rn\.f32",
    "tensor cores": r"mma\.sync",
    "TMA": r"cp\.async\.bulk\.tensor",
}
WIDE = ["16-byte loads", "16-byte stores"]
# The library never launches these on a GPU.
CPU_ONLY = {"plain"}
# For each workload of benches/gpu_report.rs, the kernel that it launches and what that must use.
EXPECTED = {
    "copy": ("copy", WIDE),
    "axpy": ("axpy", WIDE),
    "bias_gelu": ("bias_gelu", WIDE),
    "transpose": ("copy", ["shared memory"]),
    "softmax": ("softmax_lines", [*WIDE, "shuffles"]),
    "layer_norm": ("layer_norm", [*WIDE, "shuffles"]),
    "cumsum": ("cumsum", [*WIDE, "shuffles"]),
    "column_sum": ("column_sum", []),
    "argmax": ("argmax", ["16-byte loads", "shuffles"]),
    "histogram": ("histogram", ["16-byte loads", "shared atomics"]),
    "matmul_f16": ("batched", ["tensor cores", "TMA"]),
    "matmul_f32": ("batched", ["fused multiply-adds", "TMA"]),
    "attention": ("in_tiles", ["tensor cores"]),
    "attention_example": ("attention", ["16-byte loads", "tensor cores", "TMA"]),
}


def export(folder: str, *arguments: str) -> None:
    """Runs `cargo test`, and has its launches write their source to a folder."""
    (OUTPUT / folder).mkdir(parents=True, exist_ok=True)
    variables = {"TENSOR_CUDA_DIR": str(OUTPUT / folder), "TENSOR_REQUIRE_GPU": "1"}
    variables |= {"TENSOR_DEVICE": "gpu", "TENSOR_TUNE": "0"}
    command = ["cargo", "test", "--quiet", "--workspace", *arguments]
    done = subprocess.run(
        command, env=os.environ | variables, capture_output=True, text=True, check=False
    )
    if done.returncode != 0:
        sys.exit(f"{done.stdout}{done.stderr}`{' '.join(command)}` failed")


def sources(folder: str, kernel: str) -> list[Path]:
    """The shaders of a kernel, and of its derivatives."""
    return sorted((OUTPUT / folder).glob(f"{kernel}-*.cu"))


def kernel_names() -> list[str]:
    """Every library and example kernel that is not a helper."""
    pattern = re.compile(r"^\s*#\[kernel(?!\(inline).*\]\s*(?:pub\S* )?fn (\w+)", re.MULTILINE)
    files = (file for folder in KERNEL_FOLDERS for file in Path(folder).rglob("*.rs"))
    texts = [file.read_text() for file in files]
    # The elementwise kernels come from macros, one to a line.
    in_macro = re.compile(r"^    fn (\w+)<T: \w+>\([\w, ]+\).* = .*;$", re.MULTILINE)
    found = (it.findall(text) for it in (pattern, in_macro) for text in texts)
    return sorted({name for names in found for name in names})


def compile_all(compiler: Compiler, files: list[Path], misses: list[str]) -> dict[Path, Compiled]:
    """Leaves the PTX beside each source."""

    def attempt(file: Path) -> Compiled | None:
        try:
            compiled = compiler.compile(file.read_text())
        except CompileError as log:
            misses.append(f"{file} does not compile:\n{log}")
            return None
        file.with_suffix(".ptx").write_text(compiled.ptx)
        return compiled

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return {file: it for file, it in zip(files, pool.map(attempt, files), strict=True) if it}


def check_workload(name: str, stages: list[Compiled], wanted: list[str]) -> list[str]:
    """Prints what a workload uses, and gives what is wrong with it."""
    if not stages:
        return [f"{name} has no shader"]
    ptx = "".join(stage.ptx for stage in stages)
    found = [what for what, pattern in INSTRUCTIONS.items() if re.search(pattern, ptx)]
    print(f"{name:<17} {max(it.registers for it in stages):>3} registers", *found, sep=", ")
    misses = [f"{name} has no {what}" for what in wanted if what not in found]
    if "tensor cores" in found and "tensor cores" not in wanted:
        misses.append(f"{name} uses tensor cores unasked")
    return misses + [f"{name} spills {it.spilled_bytes} bytes" for it in stages if it.spilled_bytes]


def main() -> int:
    """Gives the exit status."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("toolkit", type=Path)
    parser.add_argument("--all", action="store_true", help="also the tests' own kernels")
    parser.add_argument("--exported", type=Path, help="TENSOR_CUDA_DIR of a finished test run")
    options = parser.parse_args()
    shutil.rmtree(OUTPUT, ignore_errors=True)
    if options.exported:
        shutil.copytree(options.exported, OUTPUT / "tests")
    else:
        export("tests", "--test=behaviour", "--test=library", "--test=tiny")
    # These run on the best device alone, which must be told to be the GPU.
    export("tests", "--examples")
    for name in EXPECTED:
        export(name, "--bench=gpu_report", "--", name)

    missing = (it for it in kernel_names() if it not in CPU_ONLY and not sources("tests", it))
    misses = [f"no test launches `{kernel}` on a GPU" for kernel in missing]
    kernels = ["*"] if options.all else kernel_names()
    files = [file for kernel in kernels for file in sources("tests", kernel)]
    files += (file for name, (kernel, _) in EXPECTED.items() for file in sources(name, kernel))
    compiled = compile_all(Compiler(options.toolkit), files, misses)
    for name, (kernel, wanted) in EXPECTED.items():
        stages = [compiled[file] for file in sources(name, kernel) if file in compiled]
        misses += check_workload(name, stages, wanted)
    for miss in misses:
        print(f"miss: {miss}")
    print(f"{len(compiled)} sm_90 cubins, {len(misses)} misses")
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(main())
