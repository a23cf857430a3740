"""Pictures and recordings as people's cameras leave them."""

import json
import subprocess
from pathlib import Path

import numpy as np
from PIL import Image

from .makers import dog_photo, nano


def test_dark_16_bit_picture_is_stretched_with_a_warning(nn):
    """Thermal counts of 7,400 to 7,910 do not become a flat, dark picture with nothing said."""
    grey = np.array(Image.open(dog_photo(nn)).convert("L"), np.uint16)
    Image.fromarray(grey * 257).save("full.png")
    Image.fromarray(grey * 2 + 7400).save("thermal.png")
    full, thermal = (
        nn("detect", nano(nn, "cfg"), nano(nn, "weights"), name, "--format", "jsonl")
        for name in ("full.png", "thermal.png")
    )
    assert '"dog"' in full.stdout and "full.png" not in full.stderr
    assert '"dog"' in thermal.stdout and "thermal.png" in thermal.stderr


def test_mpo_photo_in_a_folder_is_read(nn):
    """A search of a folder does not pass over an .mpo in silence; nn reads the same
    bytes as .jpg."""
    Path("photos").mkdir()
    photo = Image.open(dog_photo(nn)).convert("RGB")
    for name in "a.jpg", "b.mpo":
        photo.save(f"photos/{name}", "MPO", save_all=True, append_images=[photo.rotate(180)])
    run = nn("detect", nano(nn, "cfg"), nano(nn, "weights"), "photos", "--format", "jsonl")
    with_dog = [json.loads(line)["file"] for line in run.stdout.splitlines() if '"dog"' in line]
    assert "photos/a.jpg" in with_dog
    assert "photos/b.mpo" in with_dog


def ten_frames(start):
    return subprocess.run(
        [
            "ffmpeg",
            "-v",
            "error",
            "-f",
            "lavfi",
            "-i",
            "testsrc=s=64x64:r=25:d=0.4",
            "-c:v",
            "mpeg2video",
            "-output_ts_offset",
            str(start),
            "-f",
            "mpegts",
            "-",
        ],
        capture_output=True,
        check=True,
    ).stdout


def test_recording_whose_clock_steps_back_is_not_a_failure(nn):
    """Every frame decodes though the times step back by 40 ms, so the status is 0. A warning is
    fine."""
    for second_start in 1.4, 1.32:
        Path("camera.ts").write_bytes(ten_frames(1) + ten_frames(second_start))
        records = nn.detect(
            nano(nn, "cfg"),
            nano(nn, "weights"),
            "camera.ts",
            "--set",
            "net.width=64",
            "--set",
            "net.height=64",
        )
        assert [record.get("frame") for record in records] == list(range(20))
