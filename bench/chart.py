"""Pods bound a second, as an SVG."""

from collections.abc import Iterator
from statistics import median

from bench.targets import Figures

_BARS = (
    ("stock/all", "stock, all nodes"),
    ("stock/sample", "stock, 10% sample"),
    ("stowage/compatible", "Stowage compatible"),
    ("stowage/fast", "Stowage fast"),
    ("stowage/fast-sample", "Stowage fast, 10% sample"),
)
_PANELS = (("throughput", "Loaded cluster"), ("empty", "No running pods"))
_COLOURS = {"stock": "#8c959f", "stowage": "#0969da"}
_LABELS, _PANEL, _LONGEST, _TOP, _ROW = 190, 320, 260, 70, 28


def _panel(left: int, title: str, rates: list[list[float]], scale: float) -> Iterator[str]:
    yield f'<text x="{left}" y="{_TOP - 12}" font-weight="600">{title}</text>'
    for row, ((peer, _), values) in enumerate(zip(_BARS, rates, strict=True)):
        top, colour = _TOP + row * _ROW, _COLOURS[peer.partition("/")[0]]
        low, high = left + scale * min(values), left + scale * max(values)
        yield f'<rect x="{left}" y="{top}" width="{scale * median(values):.1f}" height="20" fill="{colour}"/>'
        yield f'<path d="M{low:.1f} {top + 6}v8m0 -4H{high:.1f}m0 -4v8" stroke="#1f2328" fill="none"/>'
        yield f'<text x="{high + 6:.1f}" y="{top + 15}">{median(values):.0f}</text>'


def throughput(figures: Figures) -> str:
    """Empty if neither section ran."""
    names = {title: [f"{section}/{peer}/anti-affinity/pods/s" for peer, _ in _BARS] for section, title in _PANELS}
    panels = {title: [figures[name] for name in each] for title, each in names.items() if each[0] in figures}
    if not panels:
        return ""
    scale = _LONGEST / max(value for rates in panels.values() for values in rates for value in values)
    width, height = _LABELS + 2 * _PANEL, _TOP + len(_BARS) * _ROW + 10
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}"'
        ' font-family="sans-serif" font-size="13" fill="#1f2328">',
        f'<rect width="{width}" height="{height}" fill="#fff"/>',
        '<text x="12" y="26" font-size="15" font-weight="600">'
        "Pods with required anti-affinity bound a second (median and range)</text>",
    ]
    for row, (_, label) in enumerate(_BARS):
        parts.append(f'<text x="{_LABELS - 10}" y="{_TOP + row * _ROW + 15}" text-anchor="end">{label}</text>')
    for column, (title, rates) in enumerate(panels.items()):
        parts += _panel(_LABELS + column * _PANEL, title, rates, scale)
    return "\n".join([*parts, "</svg>\n"])
