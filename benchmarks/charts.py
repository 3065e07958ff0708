"""Draws a report's figures."""

import matplotlib.pyplot as plt

PEERS = ("the LATERAL query", "the plain JOIN", "the ZADD pipeline")
READS_PER_POST = (1, 10, 100)


def draw(report):
    plt.switch_backend("agg")
    for group, chart in (("comparisons", _comparisons), ("latencies", _latencies), ("thresholds", _thresholds)):
        if figures := report.figures.get(group):
            chart(figures).savefig(report.path.with_name(f"{group}.png"), dpi=90, bbox_inches="tight")


def _comparisons(figures):
    peers = {name: each for name, each in reversed(figures.items()) if each["against"] in PEERS}
    chart, axes = plt.subplots(figsize=(6, 0.5 * len(peers) + 1))
    # Times are inverted, so that further right is always better.
    speeds = [1 / each["ratio"] if each["unit"] == "ms" else each["ratio"] for each in peers.values()]
    axes.barh([f"{name}\nagainst {each['against']}" for name, each in peers.items()], [s - 1 for s in speeds], left=1)
    axes.tick_params("y", labelsize=8)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:.2g}")
    axes.use_sticky_edges = False
    axes.set(title="Times as fast")
    return chart


def _latencies(figures):
    chart, axes = plt.subplots(figsize=(6, 4))
    for name, each in figures.items():
        axes.plot(*zip(*each["milliseconds"].items(), strict=True), "o-", label=f"{name}, {each['a_second']}/s")
    axes.set(yscale="log", ylabel="milliseconds from when a request was due", title="Latency at fixed rates")
    axes.yaxis.set_major_formatter("{x:g}")
    axes.legend(fontsize=8, loc="upper left", bbox_to_anchor=(1, 1))
    return chart


def _thresholds(figures):
    chart, axes = plt.subplots(figsize=(7, 4))
    ordered = sorted(figures.items(), key=lambda item: item[1]["threshold"])
    for reads in READS_PER_POST:
        costs = [(each["post_cpu_ms"] + reads * each["read_cpu_ms"]) / (1 + reads) for _, each in ordered]
        axes.plot([name for name, _ in ordered], costs, "o-", label=f"{reads} to each post")
    axes.set(
        xlabel="celebrity threshold", ylabel="CPU milliseconds a request, all processes", ylim=0, title="Total cost"
    )
    axes.legend(title="Home reads")
    return chart
