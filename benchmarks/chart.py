"""The ratios as bars."""

import matplotlib as mpl
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import LogLocator, NullLocator

# The background is clear, so each colour has to show on white and on black.
_INK, _GOOD, _SHORT = "#787f88", "#2f81f7", "#db6d28"
_TARGET = {"marker": "|", "markersize": 15, "markeredgewidth": 2, "color": _INK, "linestyle": ""}
_STYLE = {
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans"],
    "svg.fonttype": "none",  # Text stays text, which is far smaller than its outlines.
    "svg.hashsalt": "latchwork",  # Or ids would differ from run to run.
    **dict.fromkeys(["text.color", "axes.labelcolor", "xtick.color", "ytick.color"], _INK),
    **{f"axes.spines.{side}": False for side in ("left", "right", "top", "bottom")},
}


@mpl.rc_context(_STYLE)
def draw(lines, path):
    """`lines` are pairs of a row and a result. Those with no ratio are left out."""
    lines = [(row, result) for row, result in lines if result.ratio]
    figure = Figure(figsize=(5, 0.26 * (len(lines) + 1)))
    axes = figure.add_axes((0, 0, 1, 1), xscale="log", ylim=(len(lines), -1))
    ends = [1]
    for place, (_, result) in enumerate(lines):
        value = result.as_advantage(result.ratio)
        is_short = value < 1 if result.target is None else not result.meets_target
        axes.barh(place, value - 1, left=1, height=0.6, color=_SHORT if is_short else _GOOD)
        against = f"{value:.2f}×  {result.peer}"
        axes.text(1.02, place, against, va="center", transform=axes.get_yaxis_transform())
        ends.append(value)
        if result.target:
            ends.append(result.as_advantage(result.target))
            axes.plot(ends[-1], place, **_TARGET)
    axes.axvline(1, color=_INK, linewidth=1)
    axes.set_yticks(range(len(lines)), [_name(*line) for line in lines])
    axes.set_xlim(min(ends) / 1.3, max(ends) * 1.3)
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if max(ends) < 500 * min(ends) else [1]))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.xaxis.set_major_formatter("{x:g}×")
    axes.set_xlabel("Latchwork over its peer. Times and sizes are inverted, so right is better.")
    axes.tick_params(length=0)
    axes.grid(axis="x", color=_INK, alpha=0.25)
    axes.set_axisbelow(True)
    key = [
        Patch(color=_GOOD, label="meets its target, or 1× if it has none"),
        Patch(color=_SHORT, label="falls short"),
        Line2D([], [], label="target", **_TARGET),
    ]
    axes.legend(handles=key, ncols=3, loc="lower center", bbox_to_anchor=(0.5, 1), frameon=False)
    figure.savefig(path, transparent=True, bbox_inches="tight", metadata={"Date": None})


def _name(row, result):
    needs_unit = len({other.unit for other in row.results}) > 1
    return f"{row.backend} · {row.work}" + f" ({result.unit})" * needs_unit
