import struct
import zlib

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image, ImageOps

from yolo9000.errors import InputError
from yolo9000.media.images import as_rgb, image_size, read_image

ORANGE = (230, 120, 20)
pictures = arrays(np.uint8, st.tuples(st.integers(1, 9), st.integers(1, 9), st.just(3)))


def noise(height=24, width=40):
    return np.random.default_rng(0).integers(0, 256, (height, width, 3), dtype=np.uint8)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_rotation_is_applied_once_by_every_entry_point(tmp_path, suffix, orientation):
    path, plain = tmp_path / f"turned{suffix}", tmp_path / f"plain{suffix}"
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(noise()).save(path, exif=exif)
    Image.fromarray(noise()).save(plain)
    stored = Image.fromarray(read_image(plain))
    stored.getexif()[0x0112] = orientation
    upright = ImageOps.exif_transpose(stored)

    assert np.array_equal(read_image(path), upright)
    assert image_size(path) == upright.size
    with Image.open(path) as opened:
        assert np.array_equal(as_rgb(opened), upright)
        assert np.array_equal(as_rgb(opened), upright)


@pytest.mark.filterwarnings("ignore:.*EXIF")
@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp"])
@pytest.mark.parametrize("exif", [b"Exif\0\0nonsense", b"Exif\0\0II*\0", b"Exif\0\0II*\0\xff\xff\0\0"])
def test_damaged_exif_does_not_lose_the_picture(tmp_path, suffix, exif):
    Image.fromarray(noise()).save(path := tmp_path / f"x{suffix}", exif=exif)
    assert read_image(path).shape == (24, 40, 3)


@pytest.mark.parametrize(
    ("mode", "kind", "colour"),
    [
        ("CMYK", "JPEG", ORANGE),
        ("CMYK", "TIFF", ORANGE),
        ("RGB", "PNG", ORANGE),
        ("RGBA", "PNG", ORANGE),
        ("RGB", "BMP", ORANGE),
        ("RGB", "JPEG2000", ORANGE),
        ("P", "GIF", (255, 102, 0)),
        ("P", "PNG", (255, 102, 0)),
        ("L", "JPEG", (90, 90, 90)),
        ("LA", "PNG", (90, 90, 90)),
        ("1", "TIFF", (255, 255, 255)),
    ],
)
def test_content_decides_whatever_the_name(tmp_path, mode, kind, colour):
    Image.new("RGB", (16, 8), colour).convert(mode).save(path := tmp_path / "été 犬 [1].jpg", kind)
    pixels = read_image(path)
    assert (pixels.shape, pixels.dtype, pixels.flags.writeable) == ((8, 16, 3), np.uint8, True)
    assert np.abs(pixels - np.array(colour)).max() <= 3


def test_cmyk_with_a_damaged_profile_keeps_its_colours(tmp_path):
    Image.new("RGB", (8, 8), ORANGE).convert("CMYK").save(path := tmp_path / "x.jpg", icc_profile=b"not a profile")
    assert np.abs(read_image(path) - np.array(ORANGE)).max() <= 3


@pytest.mark.parametrize(
    ("name", "channels"), [("x.png", 1), ("x.png", 3), ("x.tif", 1), ("x.tif", 3), ("x.pgm", 1), ("x.ppm", 3)]
)
def test_sixteen_bits_are_scaled_not_clipped(tmp_path, name, channels):
    ramp = np.arange(256).reshape(16, 16, 1)
    cv2.imwrite(str(tmp_path / name), (ramp * 257).repeat(channels, 2).astype(np.uint16))
    assert np.array_equal(read_image(tmp_path / name), ramp.repeat(3, 2))


def test_transparency_is_laid_on_white(tmp_path):
    rgba = np.array([[[0, 0, 0, 0], [0, 0, 0, 128], [9, 8, 7, 255]]], np.uint8)
    Image.fromarray(rgba).save(tmp_path / "alpha.png")
    expected = [[[255, 255, 255], [127, 127, 127], [9, 8, 7]]]
    assert read_image(tmp_path / "alpha.png").tolist() == as_rgb(rgba).tolist() == expected
    Image.new("P", (1, 1), 0).save(tmp_path / "keyed.gif", transparency=0)
    assert read_image(tmp_path / "keyed.gif").tolist() == [[[255, 255, 255]]]


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(suffix=st.sampled_from([".jpg", ".png", ".webp", ".bmp", ".tif", ".gif"]), kept=st.floats(0, 0.9))
def test_a_cut_file_is_an_error_that_names_it(tmp_path, suffix, kept):
    Image.fromarray(noise()).save(path := tmp_path / f"cut{suffix}")
    whole = path.read_bytes()
    path.write_bytes(whole[: int(kept * len(whole))])
    with pytest.raises(InputError, match=rf"^[^\n]*cut\{suffix}: [^\n]*$"):
        read_image(path)


def test_missing_files_folders_and_postscript_are_refused(tmp_path):
    Image.fromarray(noise()).save(tmp_path / "program.jpg", "EPS")
    for name, cause in [("gone.jpg", "No such file"), ("", "directory"), ("program.jpg", "not a picture")]:
        with pytest.raises(InputError, match=cause):
            read_image(tmp_path / name)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [13_300, 60_000])
def test_the_pixel_limit_is_applied_to_the_header(tmp_path, side):
    Image.new("L", (1, 1)).save(path := tmp_path / "huge.png")
    data = bytearray(path.read_bytes())
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    path.write_bytes(data)
    with pytest.raises(InputError, match="limit of 175,000,000 pixels"):
        read_image(path)


@given(pictures)
def test_every_form_in_memory_gives_the_same_pixels(pixels):
    tensor = torch.from_numpy(pixels).permute(2, 0, 1)
    forms = [pixels, pixels / 255, pixels.astype(np.uint16) * 257, np.asfortranarray(pixels), Image.fromarray(pixels)]
    for form in [*forms, tensor, (tensor / 255).requires_grad_(), (tensor / 255).half()]:
        result = as_rgb(form)
        assert np.array_equal(result, pixels)
        assert (result.dtype, result.flags.c_contiguous) == (np.uint8, True)
    assert np.array_equal(as_rgb(pixels[..., ::-1], bgr=True), pixels)
    assert np.array_equal(as_rgb(pixels[..., 0]), pixels[..., [0, 0, 0]])
    assert np.array_equal(as_rgb(tensor[0]), pixels[..., [0, 0, 0]])
    assert np.abs(as_rgb((tensor / 255).bfloat16()).astype(int) - pixels).max() <= 1


@pytest.mark.parametrize(
    ("image", "advice"),
    [
        (np.zeros((3, 20, 30), np.uint8), r"transpose\(1, 2, 0\)"),
        (torch.zeros(20, 30, 3), r"permute\(2, 0, 1\)"),
        (np.zeros((20, 30, 2), np.uint8), "1, 3 or 4 channels"),
        (np.full((20, 30, 3), 200.0), "divide by 255"),
        (torch.full((3, 20, 30), -2.0), "normalisation"),
        (np.full((20, 30, 3), np.nan), "0-1"),
        (np.zeros((20, 30, 3), np.int64), "uint8"),
        (np.zeros((0, 30, 3), np.uint8), "empty"),
        (b"\xff\xd8", "cannot use a bytes"),
    ],
)
def test_ambiguous_input_says_what_to_do(image, advice):
    with pytest.raises(InputError, match=advice):
        as_rgb(image)
