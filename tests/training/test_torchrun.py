"""Real processes: two ranks against one, and a run that is killed."""

import os
import subprocess
import sys
import time

import pytest
import torch
import yaml

import yolo9000
from yolo9000.models.checkpoint import Checkpoint
from yolo9000.training.sampler import JointSampler

TORCHRUN = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0"]
ONE_THREAD = os.environ | {"OMP_NUM_THREADS": "1"}


def command(settings, *launcher):
    config = settings["out"].with_suffix(".yaml")
    config.write_text(yaml.safe_dump({k: str(v) if isinstance(v, os.PathLike) else v for k, v in settings.items()}))
    return [sys.executable, *launcher, "-m", "yolo9000", "train", "--config", str(config)]


def last(run):
    return Checkpoint.read(run / "last.safetensors", state=True)


@pytest.mark.parametrize("accumulate", [1, 2])
def test_two_ranks_match_one_process(small, held_out, tmp_path, accumulate):
    settings = small | {"batch": 4 * accumulate, "accumulate": accumulate, "steps": 3, "val": held_out, "lr": 1e-5}
    plans = JointSampler([40], [36], 4, [64], 0).plans(range(3), settings["batch"], accumulate, rank=1, world=2)
    assert {any(draw.dataset == 0 for draw in plan.draws) for plan in plans} == {True, False}  # some have no boxes

    one = last(yolo9000.train(**settings))
    launch = command(settings | {"out": tmp_path / "two"}, *TORCHRUN, "--local-addr=127.0.0.1")
    subprocess.run(launch, check=True, env=ONE_THREAD, timeout=300)
    two = last(tmp_path / "two")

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


def test_a_killed_run_resumes_exactly(small, tmp_path):
    settings = small | {"steps": 24, "save_every": 4, "resume": True, "precision": "auto"}
    subprocess.run(command(settings), check=True, env=ONE_THREAD, timeout=300)

    broken = command(settings | {"out": tmp_path / "broken"})
    with subprocess.Popen(broken, env=ONE_THREAD) as process:
        while not (tmp_path / "broken" / "last.safetensors").exists():
            assert process.poll() is None
            time.sleep(0.01)
        process.kill()
    assert last(tmp_path / "broken").notes["step"] < 24
    subprocess.run(broken, check=True, env=ONE_THREAD, timeout=300)

    whole, resumed = last(settings["out"]), last(tmp_path / "broken")
    torch.testing.assert_close(resumed.weights | resumed.state, whole.weights | whole.state, rtol=0, atol=0)
    rows = [[row | {"images_per_second": 0} for row in run.notes["history"]] for run in (whole, resumed)]
    assert rows[0] == rows[1]
