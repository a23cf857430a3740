"""The network's input, against OpenCV and Pillow."""

from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

SIZES = [(64, 48), (128, 96), (211, 77), (30, 41), (97, 350)]


def inputs(nn, keys):
    """Each picture, and what a network of 64x48 with these keys is given of it, as [H,W,C]."""
    random = np.random.default_rng(1)
    pictures = [random.integers(0, 256, (h, w, 3), np.uint8) for w, h in SIZES]
    for i, picture in enumerate(pictures):
        Image.fromarray(picture).save(f"{i}.png")
    Path("a.cfg").write_text(
        f"[net]\nwidth=64\nheight=48\nchannels=3\n{keys}\n[route]\nlayers=input\n"
        "[conv]\nfilters=4\nstride=16\n[detect]\nclasses=4\nboxes=1\nscores=1\n"
    )
    Path("a.weights").write_bytes(np.array([0, 2, 5] + [0] * 18, np.int32).tobytes())
    files = [f"{i}.png" for i in range(len(SIZES))]
    nn.detect("a.cfg", "a.weights", *files, "--keep", 0, "--keep-dir", "kept", "--device", "cpu")
    return [(p, np.load(f"kept/{i}.0.npy").transpose(1, 2, 0)) for i, p in enumerate(pictures)]


@pytest.mark.parametrize("style", ["ultralytics", "yolox"])
def test_letterbox_is_that_of_its_family(nn, style):
    keys = f"letter_box=1\nletter_box_style={style}\npad_value=114\ninterpolation=opencv\n"
    for picture, found in inputs(nn, keys + "channel_order=bgr\ninput_range=255"):
        scale = min(48 / picture.shape[0], 64 / picture.shape[1])
        h, w = ((int if style == "yolox" else round)(n * scale) for n in picture.shape[:2])
        left, top = (0, 0) if style == "yolox" else ((64 - w) // 2, (48 - h) // 2)
        expected = np.full((48, 64, 3), 114.0)
        expected[top : top + h, left : left + w] = cv2.resize(picture, (w, h))[..., ::-1]
        assert np.abs(found - expected).max() <= 1
        assert np.mean(found != expected) < 0.02


def test_antialiasing_mean_and_std(nn):
    mean, std = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
    keys = "interpolation=pillow\nmean=.485,.456,.406\nstd=.229,.224,.225"
    for picture, found in inputs(nn, keys):
        # Across and then down. Left to itself, Pillow 13 may round in the other order.
        across = Image.fromarray(picture).resize((64, len(picture)), Image.BILINEAR)
        expected = np.array(across.resize((64, 48), Image.BILINEAR))
        error = np.abs((found * std + mean) * 255 - expected)
        assert error.max() < 1.01 and error.mean() < 0.05
