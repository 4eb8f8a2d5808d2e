from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from yolo9000 import InputError
from yolo9000.darknet.reading import read_net
from yolo9000.models.darknet import cfg
from yolo9000.models.darknet.architectures import ARCHITECTURES


def total(count, net):
    return sum(map(count, range(len(net.layers))))


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_a_named_architecture_is_its_published_cfg(samples, name):
    assert ARCHITECTURES[name] == read_net(samples / "upstream" / "cfg" / f"{name}.cfg")


def test_darknet19_has_the_papers_operations():
    net = replace(ARCHITECTURES["darknet19"], width=224, height=224)
    assert round(total(net.operations, net) / 1e9, 2) == 5.58


@pytest.mark.parametrize(("name", "floats"), [("yolo9000", 48_807_501), ("yolov2", 50_983_561), ("yolov3", 62_001_757)])
def test_weight_counts(name, floats):
    assert total(ARCHITECTURES[name].floats, ARCHITECTURES[name]) == floats


def test_the_front_of_darknet19_is_its_published_partial_file():
    assert sum(map(ARCHITECTURES["yolov2"].floats, range(23))) == 19_831_776


def test_what_is_written_reads_back(texts):
    for net in [*ARCHITECTURES.values(), *map(cfg.parse, texts.values())]:
        assert cfg.parse(cfg.write(net)) == net


def test_a_cfg_as_people_save_it(texts, tmp_path):
    messy = texts["region"].replace("[convolutional]", "# a layer\n\n [conv] ").replace("=", " =\t")
    messy = messy.replace("[reorg]", "[reorg]\nstride=2 # the first one counts\nstride=4\nreverse=0\nflatten=")
    (tmp_path / "NET.CFG").write_text(messy, encoding="utf-8-sig", newline="\r\n")
    assert read_net(tmp_path / "NET.CFG") == cfg.parse(texts["region"])


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ("[reorg]", "[reorg3d]", "[reorg3d]", "this layer is not implemented"),
        ("filters=16", "filters=16\ndilation=2", "dilation=2", "dilation=2 is not implemented"),
        ("filters=16", "filters=16\nstride_x=2", "stride_x=2", "'stride_x' is unknown or not implemented"),
        ("filters=16", "Filters=16", "Filters=16", "'Filters' is unknown"),
        ("filters=16", "filters=1.5", "filters=1.5", "filters must be a whole number"),
        ("channels=3", "channels=1", "channels=1", "only channels=3"),
        ("softmax=1", "softmax 1", "softmax 1", "expected [section], then key=value"),
        ("classes=2", "classes=3", "[region]", "need filters=16 above, not 14"),
        ("num=2", "num=3", "[region]", "num=3 needs 6 numbers"),
        ("1,1.5", "1,nan", "[region]", "anchors must lie"),
        ("layers=2", "layers=20", "[route]", "must refer to earlier layers"),
        ("layers=2", "layers=1,2", "[route]", "differ in size"),
        ("activation=linear", "activation=leaky", "[region]", "linear and without batch_normalize"),
        ("activation=leaky", "activation=selu", "[convolutional]", "activation=selu is not implemented"),
        ("filters=8", "filters=999999999", "[convolutional]", "limit of 500,000,000 weights"),
        ("[reorg]", "[upsample]\nstride=64\n" * 2 + "[reorg]", None, "limit of 2,000,000,000 values"),
        ("[reorg]", "[dropout]\n" * 2000 + "[reorg]", None, "more than 2,000 layers"),
        ("width=64", "width=64000", None, "from 1 to 4096"),
        ("[net]", "#" * 2**20 + "\n[net]", None, "larger than 1 MB"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_faults_are_named_with_their_line(texts, old, new, line, cause):
    text = texts["region"].replace(old, new, 1)
    with pytest.raises(InputError) as caught:
        cfg.parse(text, "my.cfg")
    assert cause in str(caught.value)
    assert str(caught.value).startswith(f"my.cfg, line {text.splitlines().index(line) + 1}" if line else "my.cfg")


@given(data=st.data())
def test_a_damaged_cfg_is_read_or_refused_in_one_line(texts, data):
    lines = data.draw(st.sampled_from(list(texts.values()))).splitlines()
    for _ in range(data.draw(st.integers(1, 3))):
        row = data.draw(st.integers(0, len(lines) - 1))
        value = data.draw(st.sampled_from(["0", "-1", "3", "-9", "9" * 30, "inf", ",", "1,2", "x"]))
        lines[row] = data.draw(st.sampled_from(["", *lines, *[f"{lines[row].partition('=')[0]}={value}"] * 50]))
    try:
        net = cfg.parse("\n".join(lines))
    except InputError as error:
        fault = str(error)
    else:
        fault = ""
        assert cfg.parse(cfg.write(net)) == net
    assert "\n" not in fault
