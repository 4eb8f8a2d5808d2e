import os
import struct
import sys
import threading

import cv2
import numpy as np
import pytest
from PIL import Image

from yolo9000.errors import InputError
from yolo9000.media.letterbox import Fitting
from yolo9000.media.sources import frames
from yolo9000.media.video import VideoWriter


def film(path, count=12, fps=12.5):
    """Frames that grow redder, with a white top left corner."""
    writer = VideoWriter(path, fps, 64, 32)
    for index in range(count):
        picture = Image.new("RGB", (64, 32), (20 * index % 256, 0, 0))
        picture.paste("white", (0, 0, 16, 16))
        writer.write(picture)
    writer.close()
    return path


def test_a_video_round_trips_with_its_order_colours_and_rate(tmp_path):
    stream = frames(film(tmp_path / "vidéo 犬 100%d.MP4"))
    assert (stream.kind, stream.total, stream.live) == ("video", 12, False)
    read = list(stream)
    assert [(frame.index, frame.fps) for frame in read] == [(index, 12.5) for index in range(12)]
    assert np.allclose([frame.pixels[-1, -1] for frame in read], [(20 * index, 0, 0) for index in range(12)], atol=8)
    assert len(list(tmp_path.iterdir())) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_path_in_an_old_encoding(tmp_path):
    assert len(list(frames(film(tmp_path / os.fsdecode(b"vid\xe9os/\xe9t\xe9.mp4"))))) == 12


def test_a_phone_video_is_turned_upright(tmp_path):
    data = bytearray(film(path := tmp_path / "portrait.mp4").read_bytes())
    matrix = data.index(b"tkhd") + 44
    data[matrix : matrix + 36] = struct.pack(
        ">9i", 0, 1 << 16, 0, -1 << 16, 0, 0, 0, 0, 1 << 30
    )  # 90 degrees clockwise
    path.write_bytes(data)
    pixels = next(iter(frames(path))).pixels
    assert pixels.shape == (64, 32, 3)
    assert pixels[4, -4].min() > 200


@pytest.mark.parametrize("threads", [0, 2])
def test_a_frame_is_fitted_like_its_pixels(tmp_path, threads):
    fitting = Fitting((32, 32))
    fitted = list(frames(film(tmp_path / "x.mp4")).fitted(fitting, threads, 2))
    assert [frame.index for frame, _ in fitted] == list(range(12))
    for frame, letterbox in fitted:
        assert np.array_equal(letterbox.pixels, fitting(frame.pixels).pixels)


def test_a_cut_video_gives_its_good_frames_and_then_a_fault(tmp_path):
    whole = film(path := tmp_path / "cut.avi", count=100).read_bytes()
    path.write_bytes(whole[: len(whole) // 2])
    (tmp_path / "text.mp4").write_text("not a video")
    film(tmp_path / "whole.mp4")
    faults = []
    read = [frame.name.name for frame in frames(tmp_path, faults.append)]
    assert 0 < read.count("cut.avi") < 90
    assert read.count("whole.mp4") == 12
    assert f"only {read.count('cut.avi')} of 100 frames" in str(faults[0])
    assert "text.mp4: not a video" in str(faults[1])


def test_leaving_a_video_early_ends_its_threads(tmp_path):
    path, before = film(tmp_path / "x.mp4", count=40), threading.active_count()
    for _ in frames(path).fitted(Fitting((32, 32)), threads=1, depth=2):
        assert threading.active_count() == before + 2
        break
    assert threading.active_count() == before


def test_a_camera_is_live_and_says_when_it_stops(tmp_path, monkeypatch):
    path, capture = film(tmp_path / "view.mp4"), cv2.VideoCapture
    monkeypatch.setattr(cv2, "VideoCapture", lambda number: capture(str(path)) if number == 0 else capture())
    faults = []
    stream = frames(0, faults.append)
    assert (stream.kind, stream.total, stream.live) == ("video", None, True)
    assert [str(frame) for frame in stream] == [f"camera0 frame {index}" for index in range(12)]
    assert "stopped after 12 frames" in str(faults[0])
    with pytest.raises(InputError, match="camera 1 cannot be opened"):
        list(frames(1))


def test_frames_that_were_not_written_are_an_error_and_leave_no_file(tmp_path):
    writer = VideoWriter(tmp_path / "x.mp4", 10, 64, 32)
    writer.write(Image.new("RGB", (16, 16)))  # OpenCV drops it without raising, as it does on a full disk.
    with pytest.raises(InputError, match="could not be written"):
        writer.close()
    assert not list(tmp_path.iterdir())
