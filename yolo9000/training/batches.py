"""Turning a sampler's plans into tensors, in the loader's workers."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils import data

from yolo9000.data import Dataset, Sample
from yolo9000.errors import InputError
from yolo9000.media.letterbox import resize
from yolo9000.training.augment import ZOOM_BOXED, ZOOM_LABELLED, ZOOM_TILE, augment
from yolo9000.training.closeups import ZOOM, Picture, close_ups
from yolo9000.training.sampler import Draw, Plan

MAX_UNREADABLE = 100
"""So many unreadable images in a row mean a lost disk, not a few bad files."""
KEPT_BYTES = 2**29
"""Close-ups read several pictures for each canvas, so a process keeps this much of them decoded."""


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
    absent: np.ndarray | None = None
    """For a set of negatives, the nodes that none of its images shows."""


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
    close_up: int | None = None
    """If given, images with boxes become close-ups for a model of this input size."""
    _kept: dict[tuple[Path, bytes], Picture] = field(default_factory=dict)
    _kept_bytes: int = 0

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
        samples, pictures = zip(*(self._readable(source.dataset, i, rng, unreadable) for i in indices), strict=True)
        if source.boxed and self.close_up:
            placed = close_ups(pictures, size, self.close_up, self.flip, rng)
        else:
            placed = augment(pictures, size, zoom, self.flip, rng)

        kept = placed.present & source.boxed
        nodes = source.nodes[np.concatenate([sample.labels for sample in samples])]
        crowd = np.concatenate([sample.crowd for sample in samples])
        ignored = placed.cut | crowd | np.concatenate([sample.difficult for sample in samples])
        label = -1 if source.boxed else source.nodes[samples[0].label]
        annotated = source.nodes if source.boxed and source.dataset.exhaustive else nodes[kept]
        annotated = annotated if source.absent is None else source.absent
        return _Example(placed.pixels, label, annotated, placed.boxes[kept], nodes[kept], ignored[kept], crowd[kept])

    def _readable(
        self, dataset: Dataset, index: int, rng: np.random.Generator, unreadable: list[str]
    ) -> tuple[Sample, Picture]:
        """The sample and its picture, or another's if that cannot be read: every rank must fill its share."""
        for _ in range(MAX_UNREADABLE):
            sample = dataset[int(index)]
            try:
                return sample, self._load(sample)
            except InputError as error:
                unreadable.append(str(error))
                index = int(rng.integers(len(dataset)))
        raise InputError(f"{MAX_UNREADABLE} images of {dataset.name} in a row are unreadable, such as {unreadable[-1]}")

    def _load(self, sample: Sample) -> Picture:
        if not self.close_up:
            return sample.load()
        key = sample.path, sample.boxes.tobytes()  # two datasets may annotate one file
        if key in self._kept:
            return self._kept[key]
        image, boxes = sample.load()
        original = np.array(image.shape[1::-1])
        if (shrink := ZOOM[1] * self.close_up / original.max()) < 1:
            sides = np.ceil(original * shrink).astype(int)
            image, boxes = resize(image, *sides.tolist()), boxes * np.tile(sides / original, 2)
        if self._kept_bytes < KEPT_BYTES:
            self._kept[key] = image, boxes
            self._kept_bytes += image.nbytes
        return image, boxes


def loader(maker: BatchMaker, plans: Iterable[Plan], workers: int, pinned: bool) -> Iterator[Batch]:
    try:
        yield from data.DataLoader(
            maker, None, sampler=plans, num_workers=workers, pin_memory=pinned, worker_init_fn=_use_one_thread
        )
    except InputError as error:  # from a worker, it comes with its traceback before the message
        raise InputError(str(error).rpartition("InputError: ")[2].strip()) from None


def _use_one_thread(_worker: int) -> None:
    cv2.setNumThreads(0)
