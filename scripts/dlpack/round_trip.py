"""Sends arrays from NumPy to Rust and back through DLPack. Needs numpy 2.1 or later.

python scripts/dlpack/round_trip.py [options for cargo build]
"""

import ctypes
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

# A capsule keeps the address of its name, so these must outlive every capsule.
FRESH = b"dltensor_versioned"
USED = b"used_dltensor_versioned"

capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)
rename_capsule = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_SetName", ctypes.pythonapi)
)
new_capsule = ctypes.PYFUNCTYPE(
    ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p
)(("PyCapsule_New", ctypes.pythonapi))


class Exported:
    """A managed tensor from Rust, in the form that `np.from_dlpack` takes."""

    def __init__(self, managed: int) -> None:
        self.managed = managed

    def __dlpack__(self, **_options: object) -> Any:
        return new_capsule(self.managed, FRESH, None)

    def __dlpack_device__(self) -> tuple[int, int]:
        return (1, 0)


def build_bridge() -> ctypes.CDLL:
    command = ["cargo", "build", "--example", "dlpack_bridge", *sys.argv[1:]]
    output = subprocess.check_output(
        [*command, "--message-format=json-render-diagnostics"],
        cwd=Path(__file__).resolve().parents[2],
    )
    messages = [json.loads(line) for line in output.splitlines()]
    (path,) = (
        message["filenames"][0]
        for message in messages
        if message.get("target", {}).get("name") == "dlpack_bridge"
    )
    bridge = ctypes.CDLL(path)
    bridge.double_and_rotate.argtypes = [ctypes.c_void_p]
    bridge.double_and_rotate.restype = ctypes.c_void_p
    return bridge


def through_rust(bridge: ctypes.CDLL, array: NDArray[Any]) -> NDArray[Any] | None:
    capsule = array.__dlpack__(max_version=(1, 0))
    managed = capsule_pointer(capsule, FRESH)
    rename_capsule(capsule, USED)
    result = bridge.double_and_rotate(managed)
    return None if result is None else np.from_dlpack(Exported(result))


def check_round_trip(bridge: ctypes.CDLL, array: NDArray[np.float32]) -> None:
    expected = np.rot90(array * (2 if array.flags.writeable else 1))
    references = sys.getrefcount(array)
    result = through_rust(bridge, array)
    assert result is not None
    np.testing.assert_array_equal(result, expected, strict=True)
    assert array.size == 0 or np.shares_memory(result, array)
    assert result.flags.writeable == array.flags.writeable
    # NumPy's deleter gives up one reference, so the count shows how often it ran.
    assert sys.getrefcount(array) == references + 1
    del result
    assert sys.getrefcount(array) == references


def check_refusal(bridge: ctypes.CDLL, array: NDArray[Any]) -> None:
    references = sys.getrefcount(array)
    assert through_rust(bridge, array) is None
    assert sys.getrefcount(array) == references


def main() -> None:
    bridge = build_bridge()
    table = np.arange(24, dtype=np.float32).reshape(4, 6)
    read_only = np.broadcast_to(table[0], (3, 6))
    for array in (table, table.T, table[::-1, 1::2], table[:0], read_only):
        check_round_trip(bridge, array)
    check_refusal(bridge, table.astype(np.complex64))
    check_refusal(bridge, table.astype(np.float64))
    print(f"DLPack round trips with NumPy {np.__version__} passed")


if __name__ == "__main__":
    main()
