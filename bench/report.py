"""Results as text: medians, with the lowest and highest round."""

from pathlib import Path
from statistics import median

from bench import chart
from bench.targets import Figures, targets


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def spread(values: list[float]) -> str:
    return _number(median(values)) + (f" ({_number(min(values))} to {_number(max(values))})" if values[1:] else "")


def _columns(rows: list[tuple[str, ...]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def verdicts(figures: Figures) -> str:
    rows: list[tuple[str, ...]] = [("Measure", "Median (range)", "Target", "")]
    for target in targets(figures):
        if values := target.values(figures):
            verdict = target.limit and ("met" if target.met(values) else "MISSED")
            rows.append((target.title, spread(values), target.limit, verdict))
        elif any(name.startswith(target.measure.partition("/")[0] + "/") for name in figures):
            rows.append((target.title, "", target.limit, "not measured"))
    return _columns(rows)


def write(figures: Figures, folder: Path) -> None:
    everything = _columns([(name, spread(values)) for name, values in figures.items()])
    (folder / "figures.txt").write_text(f"{verdicts(figures)}\n\n{everything}\n")
    if picture := chart.throughput(figures):
        (folder / "throughput.svg").write_text(picture)
