"""Anchor boxes from k-means, with 1 - IoU as the distance so that large boxes do not outweigh small ones."""

import numpy as np

from yolo9000.errors import InputError

RESTARTS = 5
MAX_ROUNDS = 100
MAX_BOXES = 20_000  # more are sampled down to this many


def average_iou(sizes: np.ndarray, anchors: np.ndarray) -> float:
    """The mean IoU, 0 to 1, of boxes [M, 2] with the nearest of anchors [K, 2], all as width and height."""
    return float(_iou(np.asarray(sizes, np.float32), np.asarray(anchors, np.float32)).max(axis=0).mean(dtype=float))


def fit_anchors(sizes: np.ndarray, k: int, seed: int = 0) -> np.ndarray:
    """float32 [k, 2]: anchors for boxes of `sizes` [M, 2], in the same unit, from the smallest area to the largest.

    With fewer than k distinct sizes, some anchors repeat.
    """
    sizes = np.asarray(sizes, np.float32)
    if k < 1:
        raise InputError(f"the number of anchors must be at least 1, not {k}")
    if not len(sizes):
        raise InputError("there are no boxes to fit anchors to; give a dataset with boxes")
    if sizes.shape[1:] != (2,) or not (np.isfinite(sizes) & (sizes > 0)).all():
        raise InputError("box sizes must be [M, 2] positive widths and heights")
    random = np.random.default_rng(seed)
    if len(sizes) > MAX_BOXES:
        sizes = random.choice(sizes, MAX_BOXES, replace=False)
    fits = (_refine(sizes, _spread(sizes, k, random)) for _ in range(RESTARTS))
    best = max(fits, key=lambda anchors: average_iou(sizes, anchors))
    return best[np.argsort(best.prod(axis=1), kind="stable")]


def _iou(sizes: np.ndarray, anchors: np.ndarray) -> np.ndarray:
    """[K, M], for boxes that share their centre."""
    widths, heights = np.ascontiguousarray(sizes.T)
    overlap = np.minimum(anchors[:, :1], widths) * np.minimum(anchors[:, 1:], heights)
    return overlap / (anchors.prod(axis=1, keepdims=True) + widths * heights - overlap)


def _spread(sizes: np.ndarray, k: int, random: np.random.Generator) -> np.ndarray:
    """The k-means++ start: boxes drawn in proportion to their squared distance from those drawn before."""
    anchors = random.choice(sizes, 1)
    for _ in range(k - 1):
        weights = (1 - _iou(sizes, anchors).max(axis=0).astype(float)) ** 2
        drawn = random.choice(sizes, 1, p=weights / weights.sum() if weights.any() else None)
        anchors = np.concatenate([anchors, drawn])
    return anchors


def _refine(sizes: np.ndarray, anchors: np.ndarray) -> np.ndarray:
    """Lloyd's rounds. A cluster's centre is its mean on a log scale, since IoU depends on ratios of sizes."""
    logs = np.log(sizes.T, dtype=float)
    best, best_iou, assigned = anchors, 0.0, None
    for _ in range(MAX_ROUNDS):
        iou = _iou(sizes, anchors)
        if (mean := iou.max(axis=0).mean()) > best_iou:  # a round can lose a little: the mean is not IoU's optimum
            best, best_iou = anchors, mean
        nearest = iou.argmax(axis=0)
        if assigned is not None and (nearest == assigned).all():
            break
        assigned, counts = nearest, np.bincount(nearest, minlength=len(anchors))[:, None]
        sums = np.stack([np.bincount(nearest, side, minlength=len(anchors)) for side in logs], axis=1)
        anchors = np.where(counts, np.exp(sums / counts.clip(1)), anchors).astype(np.float32)
    return best
