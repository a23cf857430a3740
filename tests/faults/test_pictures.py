"""A picture is read as it was meant."""

import struct
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from .makers import fixed_model, write

RAMP = np.tile(np.linspace(0, 1, 64), (48, 1))
UNSIGNED, SIGNED, FLOAT = 1, 2, 3
PHOTOMETRIC, MAX_SAMPLE_VALUE = 262, 281


def grey_tiff(path, samples, bits, kind, more_tags=()):
    tags = {
        256: 64,
        257: 48,
        258: bits,
        259: 1,
        262: 1,
        273: 8,
        277: 1,
        278: 48,
        279: len(samples),
        339: kind,
        **dict(more_tags),
    }
    entries = b"".join(
        struct.pack("<HHII", tag, 3, 1, value) for tag, value in sorted(tags.items())
    )
    write(
        path,
        b"II*\0"
        + struct.pack("<I", 8 + len(samples))
        + samples
        + struct.pack("<H", len(tags))
        + entries
        + bytes(4),
    )


def packed(values, bits):
    return np.packbits(values.astype(int)[..., None] >> np.arange(bits)[::-1] & 1).tobytes()


def error_in_reading(nn, name):
    """In grey levels."""
    nn.ok("detect", *fixed_model(0.01), name, "--draw", "drawn")
    return np.abs(
        np.asarray(Image.open(next(Path("drawn").glob(name + "*"))).convert("L")) - 255 * RAMP
    ).mean()


@pytest.mark.parametrize(
    "samples, bits, kind, more_tags",
    [
        pytest.param(
            packed((1 - RAMP) * 4095, 12), 12, UNSIGNED, {PHOTOMETRIC: 0}, id="12-bit-white-is-zero"
        ),
        pytest.param((RAMP * 65535 - 32768).astype("<i2").tobytes(), 16, SIGNED, {}, id="signed"),
        pytest.param(RAMP.astype("<f2").tobytes(), 16, FLOAT, {}, id="half-float"),
    ],
)
def test_odd_tiff_samples_are_read_right(nn, samples, bits, kind, more_tags):
    """A ramp from black to white is that ramp, whatever the TIFF's kind of sample."""
    grey_tiff("plain.tif", (RAMP * 65535).astype("<u2").tobytes(), 16, UNSIGNED)
    assert error_in_reading(nn, "plain.tif") < 4
    grey_tiff("odd.tif", samples, bits, kind, more_tags)
    error = error_in_reading(nn, "odd.tif")
    assert error < 4


def test_12_bits_in_16_are_scaled(nn):
    """A TIFF whose MaxSampleValue is 4095 is not read as nearly black with nothing said."""
    grey_tiff("plain.tif", packed(RAMP * 4095, 12), 12, UNSIGNED)
    assert error_in_reading(nn, "plain.tif") < 4
    grey_tiff(
        "odd.tif", (RAMP * 4095).astype("<u2").tobytes(), 16, UNSIGNED, {MAX_SAMPLE_VALUE: 4095}
    )
    assert error_in_reading(nn, "odd.tif") < 4


def test_further_tiff_pages_are_reported(nn):
    """The first page of a TIFF gets a record, and a warning names the others."""
    page = Image.fromarray(np.uint8(255 * RAMP))
    page.save("single.tif")
    page.save("stack.tif", save_all=True, append_images=[page.rotate(180), page.rotate(90)])
    assert "single.tif" not in nn.ok("detect", "single.tif").stderr
    run = nn("detect", "stack.tif", "--format", "jsonl")
    assert len(run.stdout.splitlines()) == 1 and "stack.tif: it has 3 pages" in run.stderr
