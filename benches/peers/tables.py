"""The tables and the chart of one run."""

import math
import statistics
from pathlib import Path

from matplotlib.figure import Figure
from workloads import SHAPES

# Workload -> peer -> median ms.
Medians = dict[str, dict[str, float]]
OURS = ("best", "plain")

COPY, READ, FMA = "copy by memcpy, GB/s read + written", "read, GB/s", "f32 FMA, GFLOP/s"
# Workload -> the ceiling that bounds it, and its bytes or operations for each first-input element.
BOUNDS = {
    "saxpy": (COPY, 12),
    **dict.fromkeys(["bias_gelu", "softmax", "layer_norm", "transpose"], (COPY, 8)),
    **dict.fromkeys(["jacobi", "cumsum"], (COPY, 8)),
    **dict.fromkeys(["sum", "column_sum", "histogram", "gemv"], (READ, 4)),
    "matmul": (FMA, 2 * 1024),
    "attention": (FMA, 2 * 1024),  # two products, of which the mask leaves half
    "conv2d": (FMA, 2 * 64 * 9),
    "nbody": (FMA, 20 * 8192 / 3),  # 20 operations a pair, by convention
}


def best_peers(medians: Medians) -> dict[str, str]:
    """For each workload that we and a peer have both timed."""
    peers = {name: [peer for peer in row if peer not in OURS] for name, row in medians.items()}
    return {
        name: min(peers[name], key=row.__getitem__)
        for name, row in medians.items()
        if peers[name] and all(ours in row for ours in OURS)
    }


def ratios(medians: Medians, ours: str) -> dict[str, float]:
    return {n: medians[n][peer] / medians[n][ours] for n, peer in best_peers(medians).items()}


def print_table(header: list[str], rows: list[list[str]]) -> None:
    for row in [header, ["---"] + ["---:"] * (len(header) - 1), *rows]:
        print("|", " | ".join(row), "|")
    print()


def print_tables(medians: Medians, peers: list[str], ceilings: dict[str, float]) -> None:
    def share(name: str) -> str:
        if name not in BOUNDS:
            return "-"
        ceiling, each = BOUNDS[name]
        rate = each * math.prod(SHAPES[name][0]) / medians[name]["best"] / 1e6
        return f"{rate / ceilings[ceiling]:.0%} of {ceiling.split(',')[0].split(' by ')[0]}"

    rows = [[n, *(f"{ms[p]:.3g}" if p in ms else "-" for p in peers)] for n, ms in medians.items()]
    print_table(["Median ms", *peers], rows)
    best, plain = (ratios(medians, ours) for ours in OURS)
    rows = [
        [name, f"{medians[name]['best']:.3g}", peer, f"{best[name]:.2f}", f"{plain[name]:.2f}"]
        + [share(name)]
        for name, peer in best_peers(medians).items()
    ]
    if large := [name for name in best if name != "saxpy_small"]:
        means = (statistics.geometric_mean(each[name] for name in large) for each in (best, plain))
        rows.append(["geometric mean", "", "", *(f"{mean:.2f}" for mean in means), ""])
    print_table(["Workload", "Our ms", "Best peer", "Ratio", "Plain ratio", "Ceiling"], rows)
    print("; ".join(f"{name}: {value}" for name, value in ceilings.items()))


def draw(medians: Medians, path: Path) -> None:
    figure = Figure(figsize=(7, 5.5), layout="constrained")
    axes = figure.subplots()
    for offset, ours, label in [(-0.2, "best", "our best kernel"), (0.2, "plain", "plain kernel")]:
        values = list(ratios(medians, ours).values())
        axes.barh([row + offset for row in range(len(values))], values, 0.4, label=label)
    names = list(best_peers(medians))
    axes.set_yticks(range(len(names)), names)
    axes.invert_yaxis()
    axes.axvline(1, color="black", linewidth=1)
    axes.set_xlabel("the best peer's time over ours")
    axes.legend()
    figure.savefig(path, metadata={"Date": None})
