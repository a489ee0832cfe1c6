"""Writes a Llama model as GGUF files, with every matrix in one format.

It needs PyPI's gguf, safetensors and huggingface_hub, and takes byte-level BPE tokenizers.
"""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import safetensors
from huggingface_hub import snapshot_download

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
FORMATS = ("f16", "q8_0", "q4_0")
LLAMA_3_WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
# What llama.cpp calls each series of steps that cuts a text into words.
SPLITTINGS = {
    ("ByteLevel",): "gpt-2",
    ("Digits", "ByteLevel"): "smollm",
    (LLAMA_3_WORDS, "ByteLevel"): "llama-bpe",
}


def folder_of(model: str) -> Path:
    if Path(model).is_dir():
        return Path(model)
    return Path(snapshot_download(model, allow_patterns=["*.json", "*.jinja", "*.safetensors"]))


def read_json(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8"))


def tensors(folder: Path) -> Iterator[tuple[str, np.ndarray]]:
    """Each one with its name, as float32."""
    for path in sorted(folder.glob("model*.safetensors")):
        for name, it in sorted(safetensors.deserialize(path.read_bytes())):
            stored = gguf.GGMLQuantizationType[it["dtype"]]
            numbers = gguf.dequantize(np.frombuffer(it["data"], np.uint8), stored)
            yield name, numbers.reshape(it["shape"])


def pair_rotated_rows(matrix: np.ndarray, depth: int) -> np.ndarray:
    """transformers rotates row i of a head with row i + depth / 2, and llama.cpp neighbours."""
    halves = matrix.reshape(-1, 2, depth // 2, matrix.shape[1])
    return halves.swapaxes(1, 2).reshape(matrix.shape)


def add_rotation(writer: gguf.GGUFWriter, config: dict[str, Any], depth: int) -> None:
    rope = config.get("rope_scaling") or config.get("rope_parameters") or {}
    base = rope.get("rope_theta", config.get("rope_theta", 10_000))
    writer.add_rope_freq_base(base)
    writer.add_rope_dimension_count(depth)
    kind = rope.get("rope_type", rope.get("type", "default"))
    if kind == "linear":
        writer.add_rope_scaling_type(gguf.RopeScalingType.LINEAR)
        writer.add_rope_scaling_factor(rope["factor"])
    elif kind == "llama3":
        frequencies = base ** (-np.arange(0, depth, 2) / depth)
        turns = rope["original_max_position_embeddings"] * frequencies / (2 * np.pi)
        low, high = rope["low_freq_factor"], rope["high_freq_factor"]
        kept = np.clip((turns - low) / (high - low), 0, 1)
        divisors = 1 / (kept + (1 - kept) / rope["factor"])
        writer.add_tensor("rope_freqs.weight", divisors.astype(np.float32))
    elif kind != "default":
        raise SystemExit(f"the rope scaling `{kind}` is not supported")


def add_tokenizer(writer: gguf.GGUFWriter, folder: Path, size: int) -> None:
    tokenizer = read_json(folder / "tokenizer.json")
    splitting = tokenizer["pre_tokenizer"] or {"type": "none"}
    steps = splitting.get("pretokenizers", [splitting])
    names = tuple(it.get("pattern", {}).get("Regex", it["type"]) for it in steps)
    if names not in SPLITTINGS or tokenizer["normalizer"]:
        raise SystemExit(f"the tokenizer is not supported: its pre-tokenizer is {names}")
    tokens = [(f"[PAD{it}]", gguf.TokenType.UNUSED) for it in range(size)]
    for text, number in tokenizer["model"]["vocab"].items():
        tokens[number] = (text, gguf.TokenType.NORMAL)
    for it in tokenizer["added_tokens"]:
        kind = gguf.TokenType.CONTROL if it["special"] else gguf.TokenType.USER_DEFINED
        tokens[it["id"]] = (it["content"], kind)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(SPLITTINGS[names])
    writer.add_token_list([text for text, _ in tokens])
    writer.add_token_types([kind for _, kind in tokens])
    gguf.SpecialVocab(folder, load_merges=True, n_vocab=size).add_to_gguf(writer, quiet=True)


def write(folder: Path, format_name: str, path: Path) -> None:
    config = read_json(folder / "config.json")
    if config["model_type"] != "llama":
        raise SystemExit(f"the architecture `{config['model_type']}` is not supported")
    heads, layers = config["num_attention_heads"], config["num_hidden_layers"]
    depth = config.get("head_dim") or config["hidden_size"] // heads
    # A run that is cut short must leave nothing that looks finished.
    unfinished = path.with_suffix(".part")
    writer = gguf.GGUFWriter(unfinished, "llama")
    writer.add_file_type(gguf.LlamaFileType[f"MOSTLY_{format_name.upper()}"])
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_block_count(layers)
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(config.get("num_key_value_heads") or heads)
    writer.add_key_length(depth)
    writer.add_value_length(depth)
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_vocab_size(config["vocab_size"])
    add_rotation(writer, config, depth)
    add_tokenizer(writer, folder, config["vocab_size"])

    stored = gguf.GGMLQuantizationType[format_name.upper()]
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, layers)
    for name, numbers in tensors(folder):
        if name.endswith("inv_freq"):
            continue
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            numbers = pair_rotated_rows(numbers, depth)
        own_name = names.get_name(name, try_suffixes=[".weight"])
        if own_name is None:
            raise SystemExit(f"the tensor `{name}` is not supported")
        if numbers.ndim == 1:
            writer.add_tensor(own_name, numbers)
        else:
            writer.add_tensor(own_name, gguf.quantize(numbers, stored), raw_dtype=stored)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    unfinished.replace(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefix", help="each file is PREFIX-FORMAT.gguf")
    parser.add_argument("--model", default=DEFAULT_MODEL, help="a hub name or a folder")
    parser.add_argument("--formats", nargs="+", choices=FORMATS, default=FORMATS)
    options = parser.parse_args()
    folder = folder_of(options.model)
    for format_name in options.formats:
        path = Path(f"{options.prefix}-{format_name}.gguf")
        write(folder, format_name, path)
        print(path)


if __name__ == "__main__":
    main()
