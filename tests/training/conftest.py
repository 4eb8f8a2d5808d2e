import pytest

from ..toys import write_boxed, write_labelled

COLOURS = {"dog": (230, 40, 40), "car": (40, 60, 230), "bird": (40, 210, 60)}


@pytest.fixture(scope="session")
def boxed(tmp_path_factory):
    """Dogs and cars, with boxes."""
    return write_boxed(tmp_path_factory.mktemp("boxed"), {k: COLOURS[k] for k in ("dog", "car")}, 40, seed=0)


@pytest.fixture(scope="session")
def labelled(tmp_path_factory):
    """Dogs, cars and birds, without."""
    return write_labelled(tmp_path_factory.mktemp("labelled"), COLOURS, 12, seed=1)


@pytest.fixture(scope="session")
def held_out(tmp_path_factory):
    return write_boxed(tmp_path_factory.mktemp("held_out"), COLOURS, 15, seed=2)


@pytest.fixture(scope="session")
def joint(boxed, labelled):
    """The settings of a short joint run, but for its folder."""
    network = {"backbone": "test_resnet", "scratch": True, "imgsz": 64, "precision": "fp32", "device": "cpu"}
    return {"detection": boxed, "classification": labelled, "steps": 2, "batch": 4, **network}


@pytest.fixture
def small(joint, tmp_path, monkeypatch):
    """With a folder. The run does not plot its curves, which would take most of its time."""
    monkeypatch.setattr("yolo9000.training.run_folder.plot_curves", lambda *_: None)
    return joint | {"out": tmp_path / "run"}
