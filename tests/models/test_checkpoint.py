import json
import pickle

import numpy as np
import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

import yolo9000
from yolo9000 import InputError
from yolo9000.models.checkpoint import Checkpoint

PICTURE = np.random.default_rng(0).integers(0, 256, (60, 90, 3), dtype=np.uint8)


def rewritten(path, out, change):
    with safe_open(path, "pt") as file:
        header = json.loads(file.metadata()["yolo9000"])
    change(header)
    save_file(load_file(path), out, {"yolo9000": json.dumps(header)})
    return out


def test_a_checkpoint_comes_back_whole(tiny_checkpoint, tiny_spec, tmp_path):
    Checkpoint.read(tiny_checkpoint).save(tmp_path / "best.safetensors")
    again = yolo9000.load(tmp_path)
    assert again.network.spec == tiny_spec
    found = again.detect(PICTURE, conf=0.05)
    assert len(found)
    assert found.to_dict() == yolo9000.load(tiny_checkpoint).detect(PICTURE, conf=0.05).to_dict()


def test_a_checkpoint_is_as_readable_as_any_other_file(tiny_checkpoint, tmp_path):
    (tmp_path / "plain").touch()
    assert tiny_checkpoint.stat().st_mode == (tmp_path / "plain").stat().st_mode


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda header: header.update(format=99), "upgrade yolo9000"),
        (lambda header: header["spec"].update(backbone="hf-hub:someone/else"), "unknown backbone"),
        (lambda header: header["spec"].update(backbone="test_efficientnet"), "do not fit"),
        (lambda header: header.pop("spec"), "not a whole yolo9000 checkpoint"),
    ],
)
def test_a_header_that_cannot_be_honoured_is_refused(tiny_checkpoint, tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        yolo9000.load(rewritten(tiny_checkpoint, tmp_path / "changed.safetensors", change))


def test_other_files_are_refused_and_never_unpickled(tiny_checkpoint, tmp_path):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "sprung").touch, ()

    (tmp_path / "pickle.pt").write_bytes(pickle.dumps(Trap()))
    (tmp_path / "cut.safetensors").write_bytes(tiny_checkpoint.read_bytes()[:-1000])
    save_file({"x": torch.ones(1)}, tmp_path / "foreign.safetensors")
    for name in ("pickle.pt", "cut.safetensors", "foreign.safetensors"):
        with pytest.raises(InputError, match="not a whole yolo9000 checkpoint"):
            yolo9000.load(tmp_path / name)
    assert not (tmp_path / "sprung").exists()
    with pytest.raises(InputError, match="no model at"):
        yolo9000.load(tmp_path / "absent")
