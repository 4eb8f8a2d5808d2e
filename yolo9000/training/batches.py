"""Turning a sampler's plans into tensors, in the loader's workers."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils import data

from yolo9000.data import Dataset, Sample
from yolo9000.errors import InputError
from yolo9000.training.augment import ZOOM_BOXED, ZOOM_LABELLED, ZOOM_TILE, augment
from yolo9000.training.sampler import Draw, Plan

MAX_UNREADABLE = 100
"""So many unreadable images in a row mean a lost disk, not a few bad files."""


class Targets(NamedTuple):
    """What is known of B images and their T boxes."""

    labels: Tensor
    """[B]: a classification image's node, -1 for a detection image."""
    images: Tensor
    """[T]: the image that each box is in."""
    boxes: Tensor
    """[T, 4], xyxy in input pixels."""
    nodes: Tensor
    ignored: Tensor
    """[T]: difficult, a crowd, or mostly cropped away."""
    crowd: Tensor
    annotated_nodes: Tensor
    """[K]"""
    annotated: Tensor
    """[B, K]: whether the image has a box for each of its objects of that class."""

    def to(self, device: torch.device) -> "Targets":
        return Targets(*(part.to(device, non_blocking=True) for part in self))


class Batch(NamedTuple):
    pixels: Tensor
    """uint8 [B, size, size, 3]"""
    targets: Targets
    unreadable: list[str]
    """The faults of the images that others stood in for."""


@dataclass(frozen=True)
class Source:
    """A dataset in its role: `nodes` is the node of each of its classes."""

    dataset: Dataset
    nodes: np.ndarray
    boxed: bool


class _Example(NamedTuple):
    pixels: np.ndarray
    label: int
    annotated: np.ndarray
    boxes: np.ndarray
    nodes: np.ndarray
    ignored: np.ndarray
    crowd: np.ndarray


@dataclass
class BatchMaker(data.Dataset):
    sources: Sequence[Source]
    mosaic: float
    flip: bool

    def __getitem__(self, plan: Plan) -> Batch:
        unreadable: list[str] = []
        pixels, labels, annotated, boxes, nodes, ignored, crowd = zip(
            *(self._example(draw, plan.size, unreadable) for draw in plan.draws), strict=True
        )
        images = np.repeat(np.arange(len(boxes)), [len(part) for part in boxes])
        annotated_nodes = np.unique(np.concatenate(annotated))
        columns = (
            np.array(labels),
            images,
            *map(np.concatenate, (boxes, nodes, ignored, crowd)),
            annotated_nodes,
            np.stack([np.isin(annotated_nodes, part) for part in annotated]),
        )
        stacked = data.default_collate(list(map(torch.from_numpy, pixels)))  # straight into shared memory
        return Batch(stacked, Targets(*map(torch.from_numpy, columns)), unreadable)

    def _example(self, draw: Draw, size: int, unreadable: list[str]) -> _Example:
        source, rng = self.sources[draw.dataset], np.random.default_rng(draw.seed)
        indices, zoom = [draw.image], ZOOM_BOXED if source.boxed else ZOOM_LABELLED
        if source.boxed and rng.uniform() < self.mosaic:  # from one dataset, so that the tiles annotate the same things
            indices, zoom = [draw.image, *rng.integers(len(source.dataset), size=3)], ZOOM_TILE
        samples, pictures = zip(*(_readable(source.dataset, i, rng, unreadable) for i in indices), strict=True)
        placed = augment(pictures, size, zoom, self.flip, rng)

        kept = placed.present & source.boxed
        nodes = source.nodes[np.concatenate([sample.labels for sample in samples])]
        crowd = np.concatenate([sample.crowd for sample in samples])
        ignored = placed.cut | crowd | np.concatenate([sample.difficult for sample in samples])
        label = -1 if source.boxed else source.nodes[samples[0].label]
        annotated = source.nodes if source.boxed and source.dataset.exhaustive else nodes[kept]
        return _Example(placed.pixels, label, annotated, placed.boxes[kept], nodes[kept], ignored[kept], crowd[kept])


def _readable(
    dataset: Dataset, index: int, rng: np.random.Generator, unreadable: list[str]
) -> tuple[Sample, tuple[np.ndarray, np.ndarray]]:
    """The sample and its picture, or another's if that cannot be read: every rank must fill its share."""
    for _ in range(MAX_UNREADABLE):
        sample = dataset[int(index)]
        try:
            return sample, sample.load()
        except InputError as error:
            unreadable.append(str(error))
            index = int(rng.integers(len(dataset)))
    raise InputError(f"{MAX_UNREADABLE} images of {dataset.name} in a row are unreadable, such as {unreadable[-1]}")


def loader(maker: BatchMaker, plans: Iterable[Plan], workers: int, pinned: bool) -> Iterable[Batch]:
    return data.DataLoader(
        maker, batch_size=None, sampler=plans, num_workers=workers, pin_memory=pinned, worker_init_fn=_use_one_thread
    )


def _use_one_thread(_worker: int) -> None:
    cv2.setNumThreads(0)
