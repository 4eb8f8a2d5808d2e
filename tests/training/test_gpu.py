import pytest
import torch

import yolo9000

from .runs import history

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.mark.parametrize("precision", ["fp32", "bf16", "fp16"])
def test_a_gpu_has_the_cpus_loss_and_resumes(small, held_out, tmp_path, precision):
    def first_row(run):
        return {name: float(value) for name, value in history(run)[0].items() if name.endswith("loss")}

    settings = small | {"steps": 1, "batch": 10, "val": held_out, "workers": 0}
    on_cpu = yolo9000.train(**settings)
    on_gpu = yolo9000.train(**settings | {"out": tmp_path / "gpu", "device": "cuda", "precision": precision})
    assert first_row(on_gpu) == pytest.approx(first_row(on_cpu), rel=0.05)
    yolo9000.train(out=on_gpu, resume=True, steps=3)
    assert len((on_gpu / "metrics.csv").read_text().splitlines()) == 3
