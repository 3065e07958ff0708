"""Draws a report's figures."""

import matplotlib.pyplot as plt

READS_PER_POST = (1, 10, 100)


def draw(report):
    plt.switch_backend("agg")
    for group, chart in (("comparisons", _comparisons), ("latencies", _latencies), ("thresholds", _thresholds)):
        if figures := report.figures.get(group):
            chart(figures).savefig(report.path.with_name(f"{group}.png"), dpi=90, bbox_inches="tight")


def _comparisons(figures):
    aimed = {name: each for name, each in reversed(figures.items()) if each["met"] is not None}
    chart, axes = plt.subplots(figsize=(6, 0.5 * len(aimed) + 1))
    for place, each in enumerate(aimed.values()):
        # Times and sizes are inverted, so that further right is always better.
        speed, target = (
            (each["ratio"], each["at_least"]) if each["at_least"] else (1 / each["ratio"], 1 / each["at_most"])
        )
        axes.barh(place, speed - 1, left=1, color="tab:blue" if each["met"] else "tab:orange")
        axes.plot(target, place, "k|", markersize=20)
    axes.set_yticks(
        range(len(aimed)), [f"{name}\nagainst {each['against']}" for name, each in aimed.items()], fontsize=8
    )
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:.2g}")
    axes.use_sticky_edges = False
    axes.set(title="Times as good. A tick is the target; orange misses it")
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
