"""The joint loss: each image trains only what its label supports."""

from typing import Literal, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torchvision.ops import box_area, complete_box_iou_loss

from yolo9000.models.network import Network, Predictions
from yolo9000.training.assign import Assignment, assign
from yolo9000.training.batches import Targets

BOX_WEIGHT = 5.0
LABEL_WEIGHT = 4.0
"""An image label trains one predictor, where a box trains several."""
ASSUMED_IOU = 0.3
"""The paper takes the chosen box of a classification image to overlap its object at least this much."""
CANDIDATES = 32
"""The surest boxes of an image: a label goes to one of them, and only they can be unannotated objects."""

# A box is an object that its dataset does not annotate, and so no background, if ...
UNANNOTATED_OBJECTNESS = 0.15  # ... the network sees something there,
UNANNOTATED_IOU = 0.3  # ... that is none of the annotated objects,
UNANNOTATED_P = 0.1  # ... and the class head is sure that it is of none of the annotated classes.


class Terms(NamedTuple):
    """Sums over the images of a batch."""

    box: Tensor
    objectness: Tensor
    box_class: Tensor
    image_class: Tensor
    image_objectness: Tensor


class JointLoss(nn.Module):
    """Holds the network, so that DistributedDataParallel sees the class head run as part of the forward pass."""

    def __init__(self, network: Network, pick: Literal["best", "largest"] = "best") -> None:
        super().__init__()
        self.network, self.pick = network, pick

    def forward(self, pixels: Tensor, targets: Targets) -> Terms:
        return self.terms(self.network(pixels), targets)

    def terms(self, predictions: Predictions, targets: Targets) -> Terms:
        """Every term is computed even if it has no images, so that all ranks run the same backward pass."""
        images = (targets.labels >= 0).nonzero().squeeze(1)
        labels = targets.labels[images]
        predictors = self._labelled_predictors(predictions, images, labels)
        if not predictions.raw:
            image_class = self.network.classifier.loss(predictions.pick(images, predictors), labels).sum()
            zero = image_class.new_zeros(())
            return Terms(zero, zero, zero, LABEL_WEIGHT * image_class, zero)

        # Both kinds of label go through the class head together, so that its large gradient is made only once.
        matched = assign(self.network, predictions, targets)
        picks = predictions.pick(torch.cat([matched.images, images]), torch.cat([matched.predictors, predictors]))
        surprise = self.network.classifier.loss(picks, torch.cat([targets.nodes[matched.targets], labels]))
        box_class, image_class = (part.sum() for part in surprise.split([len(matched.images), len(images)]))

        logits = predictions.objectness_logits()
        box, objectness = self._box_terms(predictions, logits, targets, matched)
        chosen = logits[images, predictors]
        chosen = chosen[chosen.sigmoid() < ASSUMED_IOU]
        image_objectness = F.binary_cross_entropy_with_logits(
            chosen, torch.full_like(chosen, ASSUMED_IOU), reduction="sum"
        )
        return Terms(
            BOX_WEIGHT * box, objectness, box_class, LABEL_WEIGHT * image_class, LABEL_WEIGHT * image_objectness
        )

    def _box_terms(
        self, predictions: Predictions, logits: Tensor, targets: Targets, matched: Assignment
    ) -> tuple[Tensor, Tensor]:
        """CIoU and cross-entropy stand in for the paper's squared errors. Objectness learns the IoU, as there."""
        positives = matched.images, matched.predictors
        box = complete_box_iou_loss(predictions.boxes[positives], targets.boxes[matched.targets], reduction="sum")

        counted = (targets.labels < 0)[:, None] & ~matched.excused
        counted[self._unannotated(predictions, targets, matched, counted)] = False
        counted[positives] = True
        goals = torch.zeros_like(logits).index_put_(positives, matched.iou)
        return box, F.binary_cross_entropy_with_logits(logits, goals, counted.float(), reduction="sum")

    @torch.no_grad()
    def _labelled_predictors(self, predictions: Predictions, images: Tensor, labels: Tensor) -> Tensor:
        """The predictor that takes each classification image's label."""
        objectness, candidates = _surest(predictions.objectness[images])
        picks = predictions.pick(images.repeat_interleave(candidates.shape[1]), candidates.flatten())
        if self.pick == "largest":
            merit = box_area(picks.boxes)
        else:
            nodes = labels.repeat_interleave(candidates.shape[1])
            merit = objectness.flatten().log() + self.network.classifier.log_prob_of_own(picks, nodes)
        return candidates.gather(1, merit.view_as(candidates).argmax(1, keepdim=True)).squeeze(1)

    @torch.no_grad()
    def _unannotated(
        self, predictions: Predictions, targets: Targets, matched: Assignment, background: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The images and predictors that show an object of a class that their dataset does not annotate."""
        objectness, candidates = _surest(predictions.objectness * (background & (matched.best_iou < UNANNOTATED_IOU)))
        images, ranks = (objectness > UNANNOTATED_OBJECTNESS).nonzero(as_tuple=True)
        predictors = candidates[images, ranks]
        picks = predictions.pick(images, predictors)
        p = self.network.classifier.log_probs(picks, targets.annotated_nodes.cpu().numpy()).exp()
        foreign = (p * targets.annotated[images]).sum(1) < UNANNOTATED_P
        return images[foreign], predictors[foreign]


def _surest(objectness: Tensor) -> tuple[Tensor, Tensor]:
    return objectness.topk(min(CANDIDATES, objectness.shape[1]))
