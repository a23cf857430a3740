"""Pre-labels go back to a labelling tool, and read back into nn unchanged."""

import shutil
import subprocess
from pathlib import Path

import pytest
from labelled_sets import MIDDLE, check, evaluate, fixed_model, picture
from pycocotools.coco import COCO


@pytest.mark.parametrize("target", ["labelled", "photos/labels.json", "elsewhere/labels.json"])
def test_prelabels_read_back_unchanged(nn, target):
    Path("work/photos/images").mkdir(parents=True)
    for sample in nn.samples:
        shutil.copy(sample, "work/photos")
    shutil.copy(nn.samples[0], "work/photos/images")
    picture("work/photos/empty one.png")
    found = nn.detect("work/photos", "--prelabel", f"work/{target}")
    count = sum(len(record["objects"]) for record in found)
    shutil.move("work", "moved")
    scores = evaluate(nn, f"moved/{target}", "--split", "all")
    assert count > 0
    assert (scores["pictures"], scores["objects"]) == (len(found), count)
    assert (scores["ap"], scores["f1"]) == (1, 1)


def test_classes_are_chosen_renamed_and_merged(nn):
    picture("photos/a.png")
    command = "detect", *fixed_model(cat=0.9, car=0.8, dog=0.7, bus=0.6), "photos"
    choice = "--classes", "car,dog,bus", "--rename", "car,bus=vehicle", "--rename", 'dog=a: "b" é'
    nn.ok(*command, *choice, "--prelabel", "set")
    nn.ok(*command, *choice, "--prelabel", "set.json")
    names = ["vehicle", 'a: "b" é']
    assert Path("set/classes.txt").read_text().splitlines() == names
    lines = Path("set/labels/train/a.txt").read_text().splitlines()
    assert [list(map(float, line.split())) for line in lines] == [
        [number, *map(float, MIDDLE.split())] for number in range(2)
    ]
    for data in "set", "set.json":
        found = check(nn, data)
        assert (found["class_names"], found["faults"]) == (names, [])
    annotations = COCO("set.json").imgToAnns[1]
    assert [(item["category_id"], item["bbox"]) for item in annotations] == [
        (number, [20, 10, 40, 20]) for number in (1, 2)
    ]
    assert "did you mean car" in nn(*command, "--rename", "carr=x").stderr


def test_agnostic_nms_keeps_one_class_of_a_box(nn):
    picture("a.png")
    model = fixed_model(cat=0.8, dog=0.9)
    assert len(nn.detect(*model, "a.png")[0]["objects"]) == 2
    assert [
        item["name"] for item in nn.detect(*model, "a.png", "--agnostic-nms")[0]["objects"]
    ] == ["dog"]


@pytest.mark.parametrize("target", ["set", "set.json"])
def test_earlier_labels_stay_unless_overwritten(nn, target):
    picture("a.png")
    nn.ok("detect", *fixed_model(cat=0.9), "a.png", "--prelabel", target)
    command = "detect", *fixed_model(dog=0.9), "a.png", "--prelabel", target
    assert "--overwrite" in nn(*command).stderr
    assert check(nn, target)["class_names"] == ["cat"]
    nn.ok(*command, "--overwrite")
    assert check(nn, target)["class_names"] == ["dog"]


def test_frames_of_a_video_become_pictures(nn):
    source = "testsrc=size=64x48:rate=25"
    command = ["ffmpeg", "-nostdin", "-v", "error", "-f", "lavfi", "-i", source, "-frames:v", "6"]
    subprocess.run([*command, "clip.mp4"], check=True)
    model = fixed_model(cat=0.9)
    nn.ok("detect", *model, "clip.mp4", "--every", 2, "--prelabel", "set")
    scores = evaluate(nn, "set", *model, "--split", "all")
    assert (scores["pictures"], scores["ap"]) == (3, 1)
