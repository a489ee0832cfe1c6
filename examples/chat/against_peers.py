"""Checks the chat command against transformers and llama.cpp, on two threads of the CPU.

`compare` installs both and runs this. It fails if a check or a target is missed.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import write_gguf

ROOT = Path(__file__).resolve().parents[2]
CHAT = Path(os.environ.get("CARGO_TARGET_DIR") or ROOT / "target") / "release" / "chat"
PEERS = Path(os.environ.get("PEERS_DIR") or Path(tempfile.gettempdir()) / "peers")
TEXT = ROOT / "docs" / "tutorial.md"
THREADS, PROMPT, DECODED = "2", "512", "128"
MOST_PERPLEXITY_GAP, LEAST_SPEED, MOST_MEMORY = 0.01, 1.1, 1.2
SHORT = "Why is the sky blue?"
LONG = "Summarise this licence.\n" + " ".join((ROOT / "LICENSE-APACHE").read_text().split()[:380])
QUESTIONS = [SHORT, "Übersetze «naïve café» ins 日本語 🙂, then add 1234 and 56.", LONG]
# llama.cpp is timed with each of these, and its best counts.
SETTINGS = [
    ["--flash-attn", "0"],
    ["--flash-attn", "1"],
    ["--flash-attn", "0", "--ubatch-size", "128"],
    ["--flash-attn", "1", "--ubatch-size", "128"],
]

Finding = tuple[bool, str]


@dataclass
class Setup:
    folder: Path
    files: dict[str, Path]
    text: Path
    rounds: int
    llama_programs: Path


def run(*command: object) -> str:
    """All that a command prints."""
    threads = {"RAYON_NUM_THREADS": THREADS, "OMP_NUM_THREADS": THREADS}
    words = [str(it) for it in command]
    done = subprocess.run(words, capture_output=True, env=os.environ | threads, errors="replace")
    if done.returncode != 0:
        raise SystemExit(f"{words[0]} failed:\n{done.stderr}")
    return done.stdout + done.stderr


def ours(model: Path, *options: object) -> list[object]:
    return [CHAT, "--device", "cpu", "--temperature", 0, "--model", model, *options]


def llama(setup: Setup, tool: str, file: Path, *options: object) -> str:
    return run(setup.llama_programs / tool, "--model", file, "--threads", THREADS, *options)


def after(label: str, report: str) -> float:
    return float(re.findall(rf"{label} ([\d.]+)", report)[-1])


def tokens(setup: Setup) -> Iterator[Finding]:
    """The prompt's tokens and the greedy answer, from the folder and from the F16 file."""
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(setup.folder)
    model = AutoModelForCausalLM.from_pretrained(setup.folder, dtype=torch.float32)
    ends = torch.tensor(model.generation_config.eos_token_id).flatten().tolist()
    sources = [setup.folder, *(it for name, it in setup.files.items() if name == "f16")]
    for question in QUESTIONS:
        inputs = tokenizer.apply_chat_template(
            [{"role": "user", "content": question}], add_generation_prompt=True, return_tensors="pt"
        )
        prompt = inputs["input_ids"][0].tolist()
        whole = model.generate(**inputs, do_sample=False, max_new_tokens=64)[0].tolist()
        answer = [it for it in whole[len(prompt) :] if it not in ends]
        for source in sources:
            report = run(*ours(source, "--tokens", 64, "--ids", question))
            lists = re.findall(r"^(?:read|answer): (\[.*\])$", report, re.MULTILINE)
            is_same = [json.loads(it) for it in lists] == [prompt, answer]
            kind = "the folder" if source.is_dir() else "f16"
            yield is_same, f"{kind}: {len(prompt)} tokens and transformers' next {len(answer)}"


def perplexity(setup: Setup) -> Iterator[Finding]:
    for name, file in setup.files.items():
        own = after("perplexity", run(*ours(file, "--perplexity", setup.text, "--passage", PROMPT)))
        report = llama(setup, "llama-perplexity", file, "--file", setup.text, "--ctx-size", PROMPT)
        other = after("PPL =", report)
        gap = own / other - 1
        line = f"{name}: perplexity {own:.4f}, llama.cpp {other:.4f}, {gap:+.2%}"
        yield abs(gap) <= MOST_PERPLEXITY_GAP, line


def llama_speeds(setup: Setup, file: Path, settings: list[str]) -> list[float]:
    sizes = ["--n-prompt", PROMPT, "--n-gen", DECODED, "--repetitions", "1"]
    report = llama(setup, "llama-bench", file, *sizes, *settings, "--output", "jsonl")
    return [json.loads(it)["avg_ts"] for it in report.splitlines() if it.startswith("{")]


def speed(setup: Setup) -> Iterator[Finding]:
    """Medians, over rounds in which the two take turns."""
    for name, file in setup.files.items():
        if name == "f16":
            continue
        rounds = []
        for _ in range(setup.rounds):
            report = run(*ours(file, "--bench", "--passage", PROMPT, "--tokens", DECODED))
            own_speeds = [after("prompt", report), after("decoding", report)]
            rounds.append([own_speeds, *(llama_speeds(setup, file, it) for it in SETTINGS)])
        for place, task in enumerate([f"a prompt of {PROMPT}", f"decoding {DECODED}"]):
            own, *others = (statistics.median(it[place] for it in runs) for runs in zip(*rounds))
            other, settings = max(zip(others, SETTINGS))
            line = f"{name}, {task}: {own:.1f} tokens/s, llama.cpp {other:.1f}"
            line += f" with {' '.join(settings)}, ratio {own / other:.2f}"
            yield own / other >= LEAST_SPEED, line


def memory(setup: Setup) -> Iterator[Finding]:
    # A child of this process would count this process's memory as its own.
    parent = "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True); "
    parent += "print('peak', r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr)"
    cases = [(name, ours(file)) for name, file in setup.files.items()]
    cases.append(("the folder", ours(setup.folder)))
    cases.append(("the folder as q4_0", ours(setup.folder, "--quantise", "q4_0")))
    for name, command in cases:
        for length, question in (("short", SHORT), ("long", LONG)):
            report = run(sys.executable, "-Sc", parent, *command, "--tokens", 16, question)
            peak = after("peak", report) * 1024 / 1e6
            ratio = peak / (after("weights", report) + after("cache", report))
            line = f"{name}, a {length} question: {peak:.1f} MB"
            yield ratio <= MOST_MEMORY, f"{line}, {ratio:.2f} times the weights and the cache"


PARTS = {it.__name__: it for it in (tokens, perplexity, speed, memory)}


def gguf_file(folder: Path, format_name: str, directory: Path) -> Path:
    path = directory / f"{folder.resolve().name}-{format_name}.gguf"
    if not path.exists():
        directory.mkdir(parents=True, exist_ok=True)
        write_gguf.write(folder, format_name, path)
    return path


def main() -> int:
    """Gives the exit status."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument(
        "--formats", nargs="+", choices=write_gguf.FORMATS, default=write_gguf.FORMATS
    )
    parser.add_argument("--model", default=write_gguf.DEFAULT_MODEL, help="a hub name or a folder")
    parser.add_argument("--text", type=Path, default=TEXT, help="for the perplexity")
    parser.add_argument("--rounds", type=int, default=5, help="of timing")
    parser.add_argument(
        "--llama", type=Path, default=PEERS / "llama" / "bin", help="holds llama.cpp's programs"
    )
    parser.add_argument("--no-build", action="store_true", help="use the last release build")
    options = parser.parse_args()
    if not options.no_build:
        build = ["cargo", "build", "--release", "--package", "chat", "--no-default-features"]
        subprocess.check_call(build, cwd=ROOT)
    folder = write_gguf.folder_of(options.model)
    files = {it: gguf_file(folder, it, PEERS / "gguf") for it in options.formats}
    setup = Setup(folder, files, options.text, options.rounds, options.llama)
    misses = 0
    for part in options.only:
        for is_met, line in PARTS[part](setup):
            print("met   " if is_met else "MISSED", line, flush=True)
            misses += not is_met
    return min(misses, 1)


if __name__ == "__main__":
    sys.exit(main())
