"""Two ranks against one process."""

import os
import subprocess
import sys

import pytest
import torch

import yolo9000
from yolo9000.training.sampler import JointSampler

from .runs import PATIENCE, arguments, launch, read

TORCHRUN = "-m torch.distributed.run --nproc-per-node=2 --rdzv-backend=c10d --rdzv-endpoint=127.0.0.1:0"


@pytest.mark.parametrize(("launcher", "accumulate"), [("torchrun", 2), ("another", 1)])
def test_two_ranks_match_one_process(small, held_out, tmp_path, launcher, accumulate):
    """Although one rank's batch may have no boxes, and the ranks do not divide the 15 validation images."""
    settings = small | {"batch": 4 * accumulate, "accumulate": accumulate, "steps": 3, "val": held_out, "lr": 1e-5}
    plans = JointSampler([40], [36], 4, [64], 0).plans(range(3), settings["batch"], accumulate, rank=1, world=2)
    assert {any(draw.dataset == 0 for draw in plan.draws) for plan in plans} == {True, False}

    one, argv = read(yolo9000.train(**settings)), arguments(settings | {"out": tmp_path / "two"})
    if launcher == "torchrun":
        command = [sys.executable, *TORCHRUN.split(), "--local-addr=127.0.0.1", "-m", "yolo9000", *argv]
        subprocess.run(command, check=True, env=os.environ | {"OMP_NUM_THREADS": "1"}, timeout=3 * PATIENCE)
    else:
        assert launch(argv, tmp_path, None, None) == [(0, "")] * 2
    two = read(tmp_path / "two")

    torch.testing.assert_close(two.weights, one.weights, rtol=1e-3, atol=1e-4)
    # Adam's first moments are the gradients themselves, which a small learning rate cannot hide.
    moments = [
        torch.cat([t.flatten() for k, t in sorted(run.state.items()) if k.endswith("exp_avg")]) for run in (one, two)
    ]
    assert (moments[0] - moments[1]).norm() < 0.01 * moments[0].norm()
    (row_one,), (row_two,) = one.notes["history"], two.notes["history"]
    assert row_two | {"images_per_second": 1} == pytest.approx(
        row_one | {"images_per_second": 1}, abs=1e-2, nan_ok=True
    )
