import shutil

import pytest
import yaml

import yolo9000
from yolo9000 import InputError
from yolo9000.cli import main


def test_flags_win_over_the_config_file_even_at_their_defaults(small, tmp_path):
    shutil.copytree(small["detection"], tmp_path / "data")
    config = tmp_path / "train.yaml"
    lines = ["detection: data", "backbone: test_resnet", "scratch: yes", "imgsz: 64", "batch: 2", "steps: 1"]
    config.write_text("\ufeff" + "\r\n".join([*lines, "Weight-Decay: 1e-2", "seed: 9", "flip: no"]), encoding="utf-8")
    assert main(["train", "--config", str(config), "--out", str(tmp_path / "run"), "--seed=0", "--flip"]) == 0
    used = yaml.safe_load((tmp_path / "run" / "settings.yaml").read_text())
    assert (used["seed"], used["flip"], used["weight_decay"]) == (0, True, 0.01)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"step": 3}, "did you mean steps"),
        ({"batch": 0}, "bad value for batch"),
        ({"batch": 5, "accumulate": 2}, "multiple of 2"),
        ({"imgsz": 100}, "multiple of 32"),
        ({"detection": [], "classification": []}, "nothing to train on"),
        ({"backbone": "resnet19"}, "unknown backbone"),
        ({"backbone": "test_resnet.foo"}, "cannot make a backbone"),
        ({"backbone": "mobilenetv2_035", "scratch": False}, "--scratch"),
        ({"detection": [], "classification": [], "resume": True}, "no run to resume"),
        ({"anchors": 4}, "multiple of 3"),
    ],
)
def test_bad_settings_are_refused_before_anything_is_written(small, change, message):
    with pytest.raises(InputError, match=message):
        yolo9000.train(**small | change)
    assert not small["out"].exists()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("detection: b", "detection is given twice"),
        ("Detection: b", "detection is given twice"),
        ("step: 3", "did you mean steps"),
        ("lr: 0,001", "bad value for lr"),
        ("classification:", "bad value for classification"),
    ],
)
def test_a_fault_in_a_config_file_comes_with_its_line(tmp_path, line, cause):
    (tmp_path / "train.yaml").write_text(f"detection: a\n\n{line}\nbatch: 2\n")
    with pytest.raises(InputError, match=rf"train\.yaml, line 3: .*{cause}"):
        yolo9000.train(config=tmp_path / "train.yaml")
