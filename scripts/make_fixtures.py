"""Writes the files that tests read. Needs numpy, torch, safetensors, gguf and pillow.

python scripts/make_fixtures.py
"""

import json
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from safetensors.torch import save_file

ROOT = Path(__file__).resolve().parent.parent
FIXTURES = ROOT / "tests" / "views" / "fixtures"
PICTURES = ROOT / "examples" / "edges" / "pictures"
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
        "complex": np.array([1.5 - 2j, -30 + 0.25j], dtype=">c8"),
        "complex_f64": np.array([1.5 - 2j, -30 + 0.25j]),
        "text": np.array(["a"]),
        "records": np.zeros(2, dtype=[("x", "<f4"), ("y", "<i4")]),
        "rank_9": np.zeros((1,) * 9, dtype=np.uint8),
    }
    for name, array in arrays.items():
        np.save(FIXTURES / f"{name}.npy", array)
    np.savez(FIXTURES / "archive.npz", table=table)
    np.savez_compressed(FIXTURES / "compressed.npz", table.T, table=table, text=arrays["text"])


def write_safetensors_file() -> None:
    table = torch.arange(6).reshape(2, 3)
    tensors = {name: table.to(dtype).clone() for name, dtype in TORCH_TYPES.items()}
    tensors["bool"] = table % 2 == 1
    tensors["rank_0"] = torch.tensor(2.5)
    tensors["empty"] = torch.zeros(2, 0, 3)
    tensors["f8"] = table.to(torch.float8_e4m3fn)
    save_file(tensors, FIXTURES / "model.safetensors", metadata={"format": "pt"})


def write_shards() -> None:
    """Each 8-bit float, as PyTorch decodes it, and what it makes of the values round each."""
    shards: dict[str, dict[str, torch.Tensor]] = {}
    for name, dtype in {"e4m3": torch.float8_e4m3fn, "e5m2": torch.float8_e5m2}.items():
        every = torch.arange(256, dtype=torch.uint8).view(dtype)
        values = every.float()
        halves = torch.cat([(values[1:] + values[:-1]) / 2, torch.tensor([464, 61440, 1e9, 1e-30])])
        near = torch.cat([values, halves, *(halves.nextafter(halves * it) for it in (2, 0.5))])
        parts = {"every": every, "values": values, "near": near, "rounded": near.to(dtype)}
        shards[f"{name}.safetensors"] = {f"{name}.{part}": it for part, it in parts.items()}
    shards["e4m3.safetensors"]["complex"] = torch.tensor([1.5 - 2j, -30 + 0.25j])
    shards["e5m2.safetensors"]["other"] = torch.zeros(2).to(torch.float8_e4m3fnuz)
    for file, tensors in shards.items():
        save_file(tensors, FIXTURES / file, metadata={"format": "pt"})
    places = {name: file for file, tensors in shards.items() for name in tensors}
    index = json.dumps({"metadata": {}, "weight_map": places}, indent=2)
    (FIXTURES / "sharded.safetensors.index.json").write_text(index + "\n")


def write_gguf_file() -> None:
    writer = gguf.GGUFWriter(FIXTURES / "model.gguf", "llama")
    writer.add_block_count(30)
    writer.add_rope_freq_base(0.5)
    writer.add_token_list(["a", "é"])
    for name, code in {"f16": "f2", "f32": "f4", "i32": "i4"}.items():
        writer.add_tensor(name, np.arange(6).reshape(2, 3).astype(code))
    kind, weights = gguf.GGMLQuantizationType.Q8_0, np.full((3, 64), 127, dtype=np.float32)
    writer.add_tensor("weight", gguf.quantize(weights, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def write_pictures() -> None:
    """Each has one edge, down its middle."""
    is_right = np.arange(48) + np.zeros((16, 1), dtype=np.int32) >= 24
    # Both indices on the left have one colour, so a reader that skips the palette finds stripes.
    palette = Image.fromarray(np.where(is_right, 1, np.arange(48) // 4 % 2 * 200).astype(np.uint8))
    palette.putpalette([9, 9, 60, 250, 240, 200] + [9, 9, 60] * 254)
    palette.save(PICTURES / "palette.tif", compression="tiff_lzw")
    palette.save(PICTURES / "big_palette.tif", big_tiff=True)
    for name, values in {"float": is_right * np.float32(1e-3), "integer": is_right * -900}.items():
        deep = values.astype(np.float32 if name == "float" else np.int32)
        Image.fromarray(deep).save(PICTURES / f"{name}.tif", compression="tiff_adobe_deflate")
    for name, grey in {"white": 255, "black": 0}.items():
        drawing = np.stack([np.full((16, 48), grey), is_right * 255], -1).astype(np.uint8)
        Image.fromarray(drawing).save(PICTURES / f"{name}_on_nothing.png")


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
    write_shards()
    write_gguf_file()
    write_pictures()
    write_printed_arrays()
