"""The page's plots, as inline SVG."""

import io
import math
from collections.abc import Sequence

import matplotlib
import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from signsight_core.detection import Floats
from signsight_training.evaluation.scoring import Band, Tally

_METADATA = ("Creator", "Date", "Format", "Type")
_BLUE, _RED, _GREY = "#3b82e0", "#e0484f", "#808a98"  # each stands out on light and on dark


def precision_over_recall(label: str, curves: Floats, at_threshold: Tally) -> Markup:
    axes = _unit_square(2.3, "recall", "precision")
    recall = np.linspace(0, 1, curves.shape[1])
    axes.plot(recall, curves[0], color=_BLUE, drawstyle="steps-pre")
    axes.plot(recall, curves.mean(axis=0), color=_GREY, linestyle="--", linewidth=1)
    if at_threshold.precision is not None:
        axes.plot([at_threshold.recall or 0], [at_threshold.precision], "o", color=_RED)
    return _as_svg(axes, label)


def reliability_plot(bands: Sequence[Band]) -> Markup:
    axes = _unit_square(4.2, "score", "share that is right")
    axes.plot([0, 1], [0, 1], color=_GREY, linestyle="--", linewidth=1)
    for count, x, y in bands:
        axes.plot([x], [y], "o", color=_BLUE, markersize=4 + 3 * math.log10(count))
        axes.annotate(str(count), (x, y), (0, 9), textcoords="offset points", ha="center")
    return _as_svg(axes, "reliability")


def _unit_square(inches: float, across: str, up: str) -> Axes:
    figure = Figure((inches, inches))
    margin = 0.6 / inches
    axes = figure.add_axes((margin, margin * 0.8, 0.97 - margin, 0.95 - margin * 0.8))
    axes.set(xlim=(0, 1.05), ylim=(-0.04, 1.06), xlabel=across, ylabel=up)
    axes.set(xticks=[0, 0.5, 1], yticks=[0, 0.5, 1])
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[:].set_color(_GREY)
    axes.tick_params(color=_GREY)
    return axes


def _as_svg(axes: Axes, salt: str) -> Markup:
    """Text stays text, in the page's own colour. The salt keeps each plot's ids its own."""
    file, figure = io.StringIO(), axes.get_figure(root=True)
    assert figure
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": salt}):
        figure.savefig(file, format="svg", transparent=True, metadata=dict.fromkeys(_METADATA))
    svg = file.getvalue()
    return Markup(svg[svg.index("<svg") :])
