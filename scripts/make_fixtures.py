"""Writes the files in tests/views/fixtures. Needs numpy, torch and safetensors.

python scripts/make_fixtures.py
"""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.torch import save_file

FIXTURES = Path(__file__).resolve().parent.parent / "tests" / "views" / "fixtures"
NUMBER_CODES = ["f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8"]
TORCH_TYPES = {
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "f32": torch.float32,
    "f64": torch.float64,
    "i8": torch.int8,
    "i16": torch.int16,
    "i32": torch.int32,
    "i64": torch.int64,
    "u8": torch.uint8,
    "u16": torch.uint16,
    "u32": torch.uint32,
    "u64": torch.uint64,
}


def save_several(name: str, arrays: list[NDArray[Any]]) -> None:
    """Saves arrays one after another, as repeated calls of `np.save` on one file do."""
    with (FIXTURES / name).open("wb") as file:
        for array in arrays:
            np.save(file, array)


def write_npy_files() -> None:
    table = np.arange(6).reshape(2, 3)
    save_several("little_endian.npy", [table.astype(f"<{c}") for c in NUMBER_CODES])
    save_several("big_endian.npy", [table.astype(f">{c}") for c in NUMBER_CODES])
    for major in (1, 2, 3):
        with (FIXTURES / f"version_{major}.npy").open("wb") as file:
            np.lib.format.write_array(file, table.astype("<f4"), version=(major, 0))
    arrays: dict[str, NDArray[Any]] = {
        "fortran": np.asfortranarray(np.arange(24, dtype=">i2").reshape(2, 3, 4)),
        "rank_0": np.array(2.5),
        "empty": np.zeros((2, 0, 3), dtype=np.float32),
        "bool": np.array([0, 1, 2, 255], dtype=np.uint8).view(np.bool_),
        "from_torch": torch.arange(6, dtype=torch.float16).reshape(2, 3).T.numpy(),
        "complex": np.zeros(2, dtype=np.complex64),
        "text": np.array(["a"]),
        "records": np.zeros(2, dtype=[("x", "<f4"), ("y", "<i4")]),
        "rank_9": np.zeros((1,) * 9, dtype=np.uint8),
    }
    for name, array in arrays.items():
        np.save(FIXTURES / f"{name}.npy", array)
    np.savez(FIXTURES / "archive.npz", table=table)


def write_safetensors_file() -> None:
    table = torch.arange(6).reshape(2, 3)
    tensors = {name: table.to(dtype).clone() for name, dtype in TORCH_TYPES.items()}
    tensors["bool"] = table % 2 == 1
    tensors["rank_0"] = torch.tensor(2.5)
    tensors["empty"] = torch.zeros(2, 0, 3)
    tensors["f8"] = table.to(torch.float8_e4m3fn)
    save_file(tensors, FIXTURES / "model.safetensors", metadata={"format": "pt"})


def write_printed_arrays() -> None:
    """Saves arrays, and what `print` makes of each."""
    random = np.random.default_rng(0)
    arrays: list[NDArray[Any]] = [
        np.array(7),
        np.array(2.5),
        np.array(3.0, dtype=np.float32),
        np.array(1e20),
        np.array(1.5e-7),
        np.array(1e15),
        np.array(1e-20 / 3),
        np.array(1.1e7, dtype=np.float32),
        np.array(-0.0),
        np.array(True),
        np.zeros((2, 0)),
        np.zeros((2, 2)),
        np.array([[True, False], [True, True]]),
        np.array([True, True]),
        np.array([-100, 5, 20], dtype=np.int8),
        np.array([0, 2**64 - 1], dtype=np.uint64),
        np.arange(24, dtype=np.int16).reshape(2, 3, 4),
        np.arange(16, dtype=np.int16).reshape(2, 2, 2, 2),
        np.arange(80, dtype=np.uint8).reshape(2, 40),
        np.arange(1001).astype(np.uint8),
        np.arange(1120).astype(np.uint8).reshape(8, 7, 20),
        np.array([0.5, -1.25, 100.0]),
        np.array([1 / 3, 2 / 3, 0.1]),
        np.array([0.1, 0.2, 1 / 3], dtype=np.float32),
        np.array([0.1, 2.5, -33.3], dtype=np.float16),
        np.array([1.5, np.nan, np.inf, -np.inf, -0.0]),
        np.array([np.nan, np.nan]),
        np.array([1e-5, 1.0, np.nan]),
        np.array([1.0, 1e8]),
        np.array([1.0, 1001.0]),
        np.array([1e-200, 1.5e10]),
        np.array([2e6, 3e6], dtype=np.float32),
        np.array([1e-5, 0.1, 1 / 3], dtype=np.float32),
        np.array([0.001, 65504], dtype=np.float16),
    ]
    for dtype in (np.float16, np.float32, np.float64):
        for spread in (0, 3):
            scales = 10.0 ** random.integers(-spread, spread + 1, (2, 9))
            arrays.append((random.standard_normal((2, 9)) * scales).astype(dtype))
    save_several("printed.npy", arrays)
    (FIXTURES / "printed.txt").write_text("".join(f"{a!s}\n---\n" for a in arrays))


if __name__ == "__main__":
    write_npy_files()
    write_safetensors_file()
    write_printed_arrays()
