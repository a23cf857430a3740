"""nn does not hang, and its time and memory grow in proportion to the input."""

import json
import os
import resource
import subprocess
import sys
from pathlib import Path

import pytest

from .makers import coco, data_set, fixed_model, picture, write


def ends(nn, *arguments):
    try:
        return nn(*arguments, timeout=3)
    except subprocess.TimeoutExpired:
        pass
    pytest.fail("nn hangs")


def test_link_to_a_fifo_in_a_folder_does_not_hang(nn):
    """A search leaves out a pipe named x.jpg with a message, also behind a link."""
    picture("photos/a.jpg")
    command = "detect", *fixed_model(0.9), "photos"
    os.mkfifo("photos/x.jpg")
    assert "x.jpg" in nn.ok(*command).stderr
    os.rename("photos/x.jpg", "pipe")
    os.symlink("../pipe", "photos/x.jpg")
    run = ends(nn, *command)
    assert "a.jpg" in run.stdout and "x.jpg" in run.stderr


def test_fifo_in_a_data_set_does_not_hang(nn):
    """`nn check` names a listed picture that is a pipe."""
    data_set()
    nn.ok("check", "pets.data", "pets.cfg")
    os.remove("1.jpg")
    os.mkfifo("1.jpg")
    run = ends(nn, "check", "pets.data", "pets.cfg")
    assert "1.jpg" in run.stdout + run.stderr


def cpu_seconds(nn, *arguments):
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    nn.ok(*arguments)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def test_nms_time_is_not_quadratic(nn):
    """Nine times as many boxes, none of which overlap, take under 20 times as long."""
    picture("a.jpg")

    def growth(*options):
        small, large = (
            cpu_seconds(
                nn,
                "detect",
                *fixed_model(0.1, cells=cells),
                "a.jpg",
                "--thresh",
                0,
                "--device",
                "cpu",
                "--threads",
                1,
                *options,
            )
            for cells in (48, 144)
        )
        return large / small

    assert growth("--nms", 0) < 20
    assert growth() < 20


def peak_bytes(nn, *arguments):
    # A child's peak starts from its parent's size, so the parent is a small one.
    parent = (
        "import resource as r, subprocess as s, sys;"
        "s.run(sys.argv[1:], check=True, stdout=s.DEVNULL);"
        "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
    )
    return 1024 * int(
        subprocess.check_output([sys.executable, "-c", parent, nn.program, *arguments], timeout=60)
    )


def test_coco_annotations_need_little_memory(nn):
    """Annotations that are mostly segmentations, which nn does not use, take under three times
    their size."""
    data_set()
    labels = coco()
    write("small.json", json.dumps(labels))
    labels["images"] += [
        {"id": n, "file_name": f"{n}.jpg", "width": 640, "height": 480} for n in range(2, 4000)
    ]
    labels["annotations"] += [
        {
            "id": n,
            "image_id": 2 + n % 3998,
            "category_id": 1,
            "bbox": [10, 20, 30, 40],
            "iscrowd": 0,
            "segmentation": "POLYGON",
        }
        for n in range(2, 27000)
    ]
    polygon = json.dumps([[100.25 + n for n in range(200)]], separators=(",", ":"))
    write("large.json", json.dumps(labels).replace('"POLYGON"', polygon))
    size = Path("large.json").stat().st_size
    command = "eval", "pets.data", *fixed_model(0.1, 0.9), "--device", "cpu", "--coco"
    times_its_size = (
        peak_bytes(nn, *command, "large.json") - peak_bytes(nn, *command, "small.json")
    ) / size
    Path("large.json").unlink()
    assert times_its_size < 3
