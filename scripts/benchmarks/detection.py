"""Times each stage of one detection with the default model."""

import argparse
from pathlib import Path

import torch

import yolo9000
from scripts.benchmarks.timing import hardware, print_table, race
from yolo9000 import ops
from yolo9000.inference.options import DetectOptions
from yolo9000.media.images import read_image


@torch.inference_mode()
def main(photo: Path, device: str, seconds: float) -> None:
    model, options = yolo9000.load(device=device), DetectOptions()
    network, pixels = model.network, read_image(photo)
    canvas = torch.from_numpy(model.fit(pixels).pixels)[None].to(device)
    images, (height, width) = canvas.permute(0, 3, 1, 2) / 255, canvas.shape[1:3]
    maps = network.body(images)
    predictions = network.predict(maps, height, width)
    (survivors,) = (predictions.objectness[0] >= options.conf).nonzero(as_tuple=True)
    boxes, scores = predictions.boxes[0, survivors], predictions.objectness[0, survivors]
    kept = survivors[ops.nms(boxes, scores, options.iou)]
    picks = predictions.pick(torch.zeros_like(kept), kept)

    times = race(
        {
            "read and decode the file": lambda: read_image(photo),
            "letterbox": lambda: model.fit(pixels),
            "backbone": lambda: network.body.backbone(images),
            "backbone and neck": lambda: network.body(images),
            f"box head and decoding, {predictions.boxes.shape[1]:,} boxes": lambda: network.predict(
                maps, height, width
            ),
            f"NMS, {len(boxes)} boxes": lambda: ops.nms(boxes, scores, options.iou),
            f"naming {len(kept)} boxes": lambda: network.classifier.descend(picks, options.hier),
            "`detect` on the array": lambda: model.detect(pixels),
            "`detect` on the file": lambda: model.detect(photo),
        },
        seconds,
        device,
    )
    print(f"{hardware(device)}. {photo.name}, {pixels.shape[1]} x {pixels.shape[0]}, as {width} x {height}. Medians.")
    print_table(["stage", "ms"], ((stage, f"{1000 * time:.2f}") for stage, time in times.items()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photo", type=Path)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--seconds", type=float, default=10)
    main(**vars(parser.parse_args()))
