import pytest
import torch
import torchvision
from hypothesis import given
from hypothesis import strategies as st

from yolo9000.errors import InputError
from yolo9000.ops import nms
from yolo9000.ops.suppression import nms_twin

from .cases import DTYPES, INF, NAN, Maker, counts, makers

limits = st.sampled_from([0.45, 0, 0.1, 0.25, 0.3, 1 / 3, 0.5, 1])
group_ids = st.sampled_from([None, [7], [0, 1, 2], [-(2**63), -1, 2**32, 2**63 - 1], list(range(0, 9000, 300))])


def scene(make, count, spread, ids):
    """Boxes, scores and groups. Small whole coordinates put many an IoU exactly on a limit."""
    corners = make.normal(count, 2, scale=spread)
    boxes = torch.cat([corners, corners + 4 + make.normal(count, 2, scale=2)], dim=1)
    return boxes, make.normal(count), None if ids is None else torch.tensor(ids)[make.integers(0, len(ids), count)]


def run(make, device, boxes, scores, iou, groups):
    groups = None if groups is None else make.place(groups, device)
    return nms(make.place(boxes, device), make.place(scores, device), iou, groups).tolist()


def by_torchvision(boxes, scores, iou, groups):
    groups = torch.zeros(len(boxes)) if groups is None else groups
    kept = []
    for group in groups.unique():
        members = (groups == group).nonzero()[:, 0]
        kept += members[torchvision.ops.nms(boxes[members].float(), scores[members].float(), iou)].tolist()
    values = scores.tolist()
    return sorted(kept, key=lambda box: (-values[box], box))


@given(make=makers(NAN, INF, -INF), count=counts, iou=limits, ids=group_ids)
def test_matches_the_twin(device, make, count, iou, ids):
    boxes, scores, groups = scene(make, count, 2, ids)
    assert run(make, device, boxes, scores, iou, groups) == nms_twin(boxes, scores, iou, groups).tolist()


@given(make=makers(), count=st.integers(0, 1300), spread=st.sampled_from([2, 20]), iou=limits, ids=group_ids)
def test_matches_torchvision(device, make, count, spread, iou, ids):
    boxes, scores, groups = scene(make, count, spread, ids)
    assert run(make, device, boxes, scores, iou, groups) == by_torchvision(boxes, scores, iou, groups)


@pytest.mark.parametrize("ids", [None, [0] * 200 + list(range(100))], ids=["one group", "large and small groups"])
def test_many_boxes_on_several_threads(device, two_threads, ids):
    make = Maker(0)
    boxes, scores, groups = scene(make, 7000, 15, ids)
    assert run(make, device, boxes, scores, 0.3, groups) == by_torchvision(boxes, scores, 0.3, groups)


def test_a_suppressed_box_suppresses_nothing(device):
    left = torch.arange(2100.0, device=device)  # a chain in which each box overlaps only its neighbours
    boxes = torch.stack([left, 0 * left, left + 2, 0 * left + 1], dim=1)
    assert nms(boxes, -left, 0.2).tolist() == list(range(0, 2100, 2))


@pytest.mark.parametrize(("iou", "kept"), [(0.5, [0, 1]), (0.5 - 1e-12, [0])])
def test_the_limit_must_be_exceeded(device, iou, kept):
    boxes = torch.tensor([[0.0, 0, 2, 1], [0, 0, 1, 1]], device=device)
    assert nms(boxes, torch.ones(2, device=device), iou).tolist() == kept


@pytest.mark.parametrize("dtype", DTYPES)
def test_large_boxes_and_class_numbers_survive_half_precision(device, dtype):
    boxes = torch.tensor([[0, 0, 4096, 2048], [0, 0, 4000, 2048], [0, 0, 4000, 2048]], dtype=dtype, device=device)
    scores, groups = torch.tensor([3, 2, 1], dtype=dtype, device=device), torch.tensor([9417, 9417, 9416])
    assert nms(boxes, scores, 0.5, groups.to(device)).tolist() == [0, 2]


@pytest.mark.parametrize("iou", [-0.1, 45, NAN])
def test_a_limit_that_is_no_fraction_is_refused(iou):
    with pytest.raises(InputError, match="iou must be from 0 to 1"):
        nms(torch.zeros(1, 4), torch.zeros(1), iou)
