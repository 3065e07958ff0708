"""The figures, kept as JSON. A run replaces those that it measures, and leaves the rest."""

import json
import statistics
from pathlib import Path

import psutil

PERCENTILES = (50, 90, 99, 99.9)


def percentile(values, share):
    return sorted(values)[min(len(values) - 1, int(len(values) * share / 100))]


class Report:
    def __init__(self, folder):
        self.path = Path(folder, "results.json")
        self.figures = json.loads(self.path.read_text()) if self.path.exists() else {}

    def compare(self, name, unit, ours, against, theirs):
        """Rounds alternate between the two sides. The ratio is the median of the rounds' ratios."""
        ratio = statistics.median(one / other for one, other in zip(ours, theirs, strict=True))
        figure = {"unit": unit, "ours": _rounded(ours), "against": against, "theirs": _rounded(theirs)}
        self.note("comparisons", name, figure | {"ratio": round(ratio, 2)})

    def value(self, name, unit, value):
        self.note("values", name, {"unit": unit, "ours": round(value, 1)})

    def memory(self, kind, scenario, megabytes):
        self.value(f"Memory of {kind}: {scenario}", "MB", megabytes)

    def cpu(self, name, meter):
        self.note("cpu_milliseconds", name, meter.milliseconds_each())

    def latencies(self, name, rate, milliseconds):
        shares = {f"p{share}": round(percentile(milliseconds, share), 1) for share in PERCENTILES}
        self.note("latencies", name, {"a_second": round(rate), "requests": len(milliseconds), "milliseconds": shares})

    def note(self, group, name, figure):
        print(f"{name}: {json.dumps(figure)}", flush=True)
        self.figures["machine"] = {"cores": psutil.cpu_count(), "processor": _processor()}
        self.figures.setdefault(group, {})[name] = figure
        self.path.parent.mkdir(parents=True, exist_ok=True)
        groups = (f' "{group}": {{\n{_lines(figures)}\n }}' for group, figures in self.figures.items())
        self.path.write_text("{\n" + ",\n".join(groups) + "\n}\n")


def _lines(figures):
    return ",\n".join(f"  {json.dumps(name)}: {json.dumps(figure)}" for name, figure in figures.items())


def _rounded(values):
    return [round(value, 2 if value < 100 else None) for value in values]


def _processor():
    info = Path("/proc/cpuinfo")
    names = [line for line in info.read_text().splitlines() if line.startswith("model name")] if info.exists() else []
    return names[0].partition(": ")[2] if names else "unknown"
