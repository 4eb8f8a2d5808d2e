"""A picture of how anchors fit a dataset's boxes."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

MAX_POINTS = 5000


def plot_anchors(sizes: np.ndarray, anchors: np.ndarray, curve: Mapping[int, float]) -> Figure:
    """Average IoU by number of anchors, beside `anchors` [K, 2] among the boxes' `sizes` [M, 2], in pixels."""
    figure = Figure(figsize=(10, 4.6), dpi=120, layout="constrained")
    left, right = figure.subplots(1, 2)
    count = len(anchors)
    left.plot(list(curve), [100 * iou for iou in curve.values()], marker="o", markersize=4)
    left.plot(count, 100 * curve[count], "o", color="C3", label=f"{count}: {100 * curve[count]:.1f}")
    left.set(xlabel="anchors", ylabel="average IoU", xticks=list(curve), ylim=(0, 102), title="Fit")
    left.grid(alpha=0.3)
    left.legend(loc="lower right")

    right.scatter(*sizes[:: -(-len(sizes) // MAX_POINTS)].T, s=4, alpha=0.3, linewidths=0)
    for width, height in anchors:
        right.add_patch(Rectangle((0, 0), width, height, fill=False, color="C3"))
    right.scatter(*anchors.T, color="C3")
    limits = 0, 1.03 * sizes.max()
    right.set(xlabel="width, pixels", ylabel="height, pixels", xlim=limits, ylim=limits, aspect="equal")
    right.set_title(f"Anchors among {len(sizes):,} boxes")
    return figure
