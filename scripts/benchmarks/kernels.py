"""Times the native kernels against torchvision, the fastest vectorised PyTorch, and their own twins."""

import argparse
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path

import torch
import torchvision
from torch import Tensor

import wordtree
from scripts.benchmarks.softmax_rivals import rivals
from scripts.benchmarks.timing import hardware, print_table, race
from yolo9000 import ops
from yolo9000.ops.backend import runs_natively
from yolo9000.ops.decode import MAX_LOG_SCALE, decode_boxes_twin

Call = Callable[[], object]
Case = tuple[str, Call, Mapping[str, Call]]  # a title, our kernel, and its rivals by name


def scene(count: int, objects: int, device: str) -> tuple[Tensor, Tensor]:
    """Boxes and scores in a 1920-pixel picture. The boxes cluster round that many objects."""
    truth = torch.cat([torch.rand(objects, 2) * 1920, 20 + torch.rand(objects, 2) * 180], dim=1)
    centres, sizes = truth[torch.arange(count) % objects].split(2, dim=1)
    jitter = torch.randn(count, 4) * 0.08 * sizes.repeat(1, 2)
    boxes = torch.cat([centres - sizes / 2, centres + sizes / 2], dim=1) + jitter
    return boxes.to(device), torch.randperm(count, device=device) / count


def nms_cases(device: str) -> Iterator[Case]:
    for count, classes in [(1000, 1), (20_000, 1), (1000, 80), (20_000, 80), (30_000, 1000)]:
        for kind, objects in [("clustered", count // 50), ("scattered", count)]:
            boxes, scores = scene(count, objects, device)
            if classes == 1:
                ours, theirs = partial(ops.nms, boxes, scores, 0.45), partial(torchvision.ops.nms, boxes, scores, 0.45)
            else:
                groups = torch.randint(classes, (count,), device=device)
                ours = partial(ops.nms, boxes, scores, 0.45, groups)
                theirs = partial(torchvision.ops.batched_nms, boxes, scores, groups, 0.45)
            # batched_nms shifts the boxes of each class apart, and the rounding can change a close call.
            torch.testing.assert_close(len(ours()), len(theirs()), rtol=2e-3, atol=1)
            title = f"NMS, {count:,} {kind} boxes" + (f" in {classes:,} classes" if classes > 1 else "")
            yield title, ours, {f"torchvision {theirs.func.__name__}": theirs}


def softmax_cases(layout: ops.TreeLayout) -> Iterator[Case]:
    def both_ways(forward: Callable[[Tensor], Tensor], logits: Tensor, upstream: Tensor) -> Tensor:
        return torch.autograd.grad(forward(logits), logits, upstream)[0]

    ours, others = partial(ops.tree_log_softmax, layout=layout), rivals(layout)
    for rows in (8, 100, 867):
        logits, upstream = torch.randn(2, rows, len(layout), device=layout.device)
        passes: dict[str, Callable] = {
            "forward": lambda forward, logits=logits: forward(logits),
            "forward and backward": partial(both_ways, logits=logits.clone().requires_grad_(), upstream=upstream),
        }
        for title, run in passes.items():
            for other in others.values():
                torch.testing.assert_close(run(other), run(ours), rtol=1e-3, atol=1e-3)
            calls = {name: partial(run, other) for name, other in others.items()}
            yield f"tree softmax, {rows} rows, {title}", partial(run, ours), calls


def decode_cases(device: str) -> Iterator[Case]:
    for images in (1, 64):
        args = torch.randn(images, 15, 52, 52, device=device), torch.rand(3, 2, device=device) * 100, 8.0, 1.0
        twin = partial(decode_boxes_twin, *args, MAX_LOG_SCALE)
        yield f"decode, {images} x 15 x 52 x 52", partial(ops.decode_boxes, *args), {"twin": twin}


def descent_cases(layout: ops.TreeLayout) -> Iterator[Case]:
    rows, size = 100, 1024
    features, weight = (torch.randn(count, size, device=layout.device) for count in (rows, len(layout)))
    bias, slots = torch.zeros_like(weight[:, 0]), torch.zeros_like(features[:, 0], dtype=torch.int64)

    def dense() -> object:
        return ops.tree_descend(torch.addmm(bias, features, weight.T), layout, 0.5)

    sparse = partial(ops.tree_descend_linear, features, weight[None], bias[None], slots, layout, 0.5)
    yield f"sparse descent, {rows} boxes, {size:,} features", sparse, {"all logits, then descent": dense}


def measure(case: Case, seconds: float, device: str) -> list[str]:
    """Finds the fastest rival, then times it afresh beside the kernel."""
    title, ours, others = case
    heats = {name: race({name: run}, seconds / 20, device)[name] for name, run in others.items() if len(others) > 1}
    best = min(others, key=lambda name: heats.get(name, 0))
    own, rival = race({"ours": ours, best: others[best]}, seconds, device).values()
    return [title, f"{own * 1e3:.3f}", f"{rival * 1e3:.3f}", f"{rival / own:.1f}x", best]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tree", type=Path, help="a .tree or .json file (default: the default model's tree)")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--seconds", type=float, default=1.0, help="time spent on each row of the table")
    args = parser.parse_args()
    if not runs_natively(torch.empty(0, device=args.device)):
        parser.error(f"the kernels are not built for {args.device}: see docs/kernels.md")

    torch.manual_seed(0)
    torch.set_num_threads(args.threads)
    layout = ops.TreeLayout((wordtree.load(args.tree) if args.tree else wordtree.default_tree()).parents)
    layout = layout.to(args.device)
    print(f"{hardware(args.device)}. A tree of {len(layout):,} nodes. Median times, float32.")
    suites = nms_cases(args.device), softmax_cases(layout), decode_cases(args.device), descent_cases(layout)
    rows = (measure(case, args.seconds, args.device) for suite in suites for case in suite)
    print_table(["operation", "kernel, ms", "rival, ms", "speed-up", "fastest rival"], rows)


if __name__ == "__main__":
    main()
