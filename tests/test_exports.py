"""Exports as labelling tools lay them out, read where they were unpacked."""

import json
import os
import shutil
import tarfile
from pathlib import Path

import pytest
from labelled_sets import (
    MIDDLE,
    check,
    coco,
    cvat,
    cvat_image,
    evaluate,
    fixed_model,
    label_studio,
    labelme,
    picture,
    voc,
    voc_box,
    write,
    yolo_set,
)

DOG = f"0 {MIDDLE}\n"
BBOX = {"bbox": [20, 10, 40, 20]}
DIAMOND = [[40, 10], [60, 20], [40, 30], [20, 20]]
CVAT_BOX = '<box label="dog" xtl="20" ytl="10" xbr="60" ybr="30"/>'


def sizes(found):
    assert found["errors"] == 0, found["faults"]
    return {name: (split["pictures"], split["objects"]) for name, split in found["splits"].items()}


def yolo(line, more=""):
    return {"a.txt": line, "data.yaml": f"train: .\nnames: [dog]\n{more}"}


# Each labels one dog in the middle half of a.png.
SHAPES = {
    "yolo polygon": yolo("0 .5 .25 .75 .5 .5 .75 .25 .5"),
    "yolo keypoints": yolo(f"0 {MIDDLE} .1 .1 2 .9 .9 0"),
    "yolo keypoints in two dimensions": yolo(f"0 {MIDDLE} .1 .1 .9 .9", "kpt_shape: [2, 2]"),
    "yolo track": yolo(f"0 {MIDDLE} 12"),
    "coco": {"x.json": coco(["a.png"], [BBOX])},
    "coco stale path": {"x.json": coco(["C:\\Users\\me\\a.png"], [BBOX])},
    "coco stale folder": {"x.json": coco(["/home/me/set/a.png"], [BBOX])},
    "coco texts": {"x.json": coco(["a.png"], [{"image_id": "0", "bbox": ["20", 10, 40, 20]}])},
    "coco polygon": {"x.json": coco(["a.png"], [{"segmentation": [[20, 10, 60, 10, 40, 30]]}])},
    "coco rotated": {
        "x.json": coco(["a.png"], [{"bbox": [30, 0, 20, 40], "attributes": {"rotation": 90}}])
    },
    "voc": {"a.xml": voc(voc_box())},
    "voc reversed": {"a.xml": voc(voc_box(box=("60,0", " 30 ", 20.0, 10)))},
    "voc without a size": {"a.xml": voc(voc_box(), size=(0, 0))},
    "voc resized": {"a.xml": voc(voc_box(box=(40, 20, 120, 60)), size=(160, 80))},
    "voc by filename": {"labels/1.xml": voc(voc_box(), "a.png")},
    "voc with a part": {
        "a.xml": voc(voc_box(more=voc_box("head", (1, 1, 5, 5)).replace("object", "part")))
    },
    "voc rotated": {
        "a.xml": voc(
            "<object><name>dog</name><robndbox><cx>40</cx><cy>20</cy><w>20</w><h>40</h>"
            "<angle>1.570796</angle></robndbox></object>"
        )
    },
    "cvat": {"x.xml": cvat(cvat_image(CVAT_BOX + '<tag label="cat"/>'))},
    "cvat rotated": {
        "x.xml": cvat(
            cvat_image('<box label="dog" xtl="30" ytl="0" xbr="50" ybr="40" rotation="90"/>')
        )
    },
    "cvat polygon": {
        "x.xml": cvat(cvat_image('<polygon label="dog" points="20,10;60,10;40,30"/>'))
    },
    "cvat ellipse": {
        "x.xml": cvat(cvat_image('<ellipse label="dog" cx="40" cy="20" rx="20" ry="10"/>'))
    },
    "cvat mask": {
        "x.xml": cvat(cvat_image('<mask label="dog" left="20" top="10" width="40" height="20"/>'))
    },
    "cvat skeleton": {
        "x.xml": cvat(
            cvat_image(
                '<skeleton label="dog"><points points="20,10"/><points points="60,30"/>'
                '<points outside="1" points="0,0"/></skeleton>'
            )
        )
    },
    "labelme": {"a.json": labelme({"shape_type": "rectangle", "points": [[60, 30], [20, 10]]})},
    "labelme polygon": {"a.json": labelme({"points": DIAMOND})},
    "labelme parts": {
        "a.json": labelme(
            {"points": [[20, 10], [25, 15], [20, 15]], "group_id": 1},
            {"points": [[60, 30], [55, 25], [60, 25]], "group_id": 1},
            {"label": "nose", "shape_type": "point", "points": [[1, 1]], "group_id": 1},
        )
    },
    "label studio": {"x.json": label_studio("rectanglelabels", x=25, y=25, width=50, height=50)},
    "label studio rotated": {
        "x.json": label_studio("rectanglelabels", x=75, y=25, width=25, height=100, rotation=90)
    },
    "label studio polygon": {
        "x.json": label_studio("polygonlabels", points=[[25, 25], [75, 25], [50, 75]])
    },
}


@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_becomes_its_box(nn, shape):
    picture("set/a.png")
    for name, content in SHAPES[shape].items():
        write(f"set/{name}", content)
    scores = evaluate(nn, "set", *fixed_model(dog=0.9))
    assert (scores["objects"], scores["ap"]) == (1, 1)


@pytest.mark.parametrize(("second", "objects"), [("labels", 1), ("choices", 0)])
def test_a_label_studio_region_without_a_label_is_named(nn, second, objects):
    picture("set/a.png")
    tasks = label_studio(second, x=25, y=25, width=50, height=50)
    results = tasks[0]["annotations"][0]["result"]
    results[0]["id"] = "one"
    results.insert(0, {**results[0], "type": "rectangle"})
    write("set/x.json", tasks)
    found = check(nn, "set")
    assert sum(split["objects"] for split in found["splits"].values()) >= objects
    assert json.dumps(found["faults"]).count("has no label, and is left out") == 1 - objects


def test_roboflow_paths_stay_inside_the_export(nn):
    yolo_set(".", ["dog"], train=[DOG] * 5)
    yolo_set("set", ["dog", "cat"], train=[DOG, DOG + f"1 {MIDDLE}", ""], valid=[DOG], test=[DOG])
    for data in "set", "set/", "set/data.yaml", Path("set").resolve():
        found = check(nn, data)
        assert sizes(found) == {"train": (3, 3), "valid": (1, 1), "test": (1, 1)}
        assert (found["class_names"], found["warnings"]) == (["dog", "cat"], 0)


@pytest.mark.parametrize(
    "paths",
    [
        "train: images/train\nval: images/val",
        "path: ../datasets/pets\ntrain: images/train\nval: images/val\ntest:",
        "path: /content/drive/My Drive/pets\ntrain: images/train\nval: [images/val]",
        "train: /home/me/pets/images/train/\nval: /home/me/pets/images/val/",
        "train: C:\\Users\\me\\pets\\images\\train\nval: .\\images\\val",
        "path: .\nTrain: Train.txt\nValidation: images/val",
    ],
)
def test_stale_yaml_paths_are_followed(nn, paths):
    for name in "train/a", "train/deeper/b", "val/c":
        picture(f"set/images/{name}.png")
        write(f"set/labels/{name}.txt", f"1 {MIDDLE}")
    write("set/Train.txt", "data/images/train/a.png\n./images/train/deeper/b.png\n")
    write("set/pets.yaml", f"{paths}\nnames:\n  1: 'no'\n  0: 7up\n")
    found = check(nn, "set")
    assert sizes(found) == {"train": (2, 2), "valid": (1, 1)}
    assert found["class_names"] == ["7up", "no"]


def test_coco_splits_are_told_by_folder_or_by_name(nn):
    for split, count in ("train", 2), ("valid", 1):
        names = [f"{number}.png" for number in range(count)]
        content = coco(names, [BBOX, {**BBOX, "iscrowd": 1}])
        write(f"roboflow/{split}/_annotations.coco.json", content)
        for task in "instances", "person_keypoints":
            write(f"coco/annotations/{task}_{split}2017.json", content)
            content = coco(names, [])
        for name in names:
            picture(f"roboflow/{split}/{name}")
            picture(f"coco/{split}2017/{name}")
    for data in "roboflow", "coco":
        found = check(nn, data)
        assert sizes(found) == {"train": (2, 1), "valid": (1, 1)}
        assert found["class_names"] == ["cat", "dog"]
        assert "flatters" not in str(found["faults"])
    assert sizes(check(nn, "coco/annotations/instances_valid2017.json")) == {"train": (1, 1)}


def test_voc_follows_its_image_sets(nn):
    for name in "abcd":
        picture(f"VOC/JPEGImages/{name}.png")
    write("VOC/Annotations/a.xml", voc(voc_box("zebra") + voc_box("ant")))
    write("VOC/Annotations/b.xml", voc(voc_box() + voc_box("ant", more="<difficult>1</difficult>")))
    write("VOC/Annotations/c.xml", voc(""))
    picture("VOC/SegmentationClass/a.png")
    for name, stems in ("trainval", "a\nb\nd"), ("val", "b"), ("test", "c"), ("dog_val", "a -1"):
        write(f"VOC/ImageSets/Main/{name}.txt", stems)
    found = check(nn, "VOC")
    assert sizes(found) == {"train": (2, 2), "valid": (1, 1), "test": (1, 0)}
    assert found["class_names"] == ["ant", "dog", "zebra"]
    assert any(fault["file"].endswith("d.png") for fault in found["faults"])


def test_cvat_subsets_tracks_and_yolo_archive(nn):
    for subset in "Train", "Validation":
        picture(f"project/images/{subset}/a.png")
    images = [cvat_image(CVAT_BOX, more=f'subset="{name}"') for name in ("Train", "Validation")]
    write("project/annotations.xml", cvat("".join(images)))
    found = check(nn, "project")
    assert sizes(found) == {"train": (1, 1), "valid": (1, 1)}
    assert found["class_names"] == ["dog", "cat"]

    boxes = ""
    for frame in range(3):
        picture(f"video/images/frame_{frame:06}.PNG")
        boxes += CVAT_BOX.replace('label="dog"', f'frame="{frame}" outside="{int(frame == 2)}"')
    write("video/annotations.xml", cvat(f'<track label="dog">{boxes}</track>'))
    assert [sum(column) for column in zip(*sizes(check(nn, "video")).values(), strict=True)] == [
        3,
        2,
    ]

    write("zip/obj.data", "classes = 1\ntrain = data/train.txt\nnames = data/obj.names\n")
    write("zip/obj.names", "dog\n")
    write("zip/train.txt", "data/obj_train_data/a.png\ndata/obj_train_data/b.png\n")
    for name in "ab":
        picture(f"zip/obj_train_data/{name}.png")
        write(f"zip/obj_train_data/{name}.txt", DOG)
    assert sizes(check(nn, "zip")) == {"train": (1, 1), "valid": (1, 1)}
    assert sizes(check(nn, "zip/obj.data")) == {"train": (2, 2)}
    write("zip/obj.data", "train = zip/train.txt\nnames = zip/obj.names\n")
    os.chdir("video")
    assert sizes(check(nn, "../zip/obj.data")) == {"train": (2, 2)}


def test_the_held_out_tenth_is_the_same_after_a_move(nn):
    write("set/classes.txt", "".join(f"class{number}\n" for number in range(30)))
    write("set/notes.json", {"categories": []})
    for number in range(30):
        picture(f"set/images/{number}.png")
        write(f"set/labels/{number}.txt", f"{number} {MIDDLE}")
    assert "3 of 30" in nn.ok("check", "set").stderr
    before = check(nn, "set")
    shutil.move("set", "moved")
    assert sizes(before) == {"train": (27, 27), "valid": (3, 3)}
    assert check(nn, "moved")["classes"] == before["classes"]


def test_slips_of_the_hand_are_warnings(nn):
    lines = [DOG, DOG, "0 .3 .3 0 0\n", "0 .5 .5 1.02 .3\n", "0 -.01 .5 .2 .2\n"]
    found = check(nn, yolo_set("set", ["dog"], train=["".join(lines)], valid=[DOG]))
    assert sizes(found)["train"] == (1, 3)
    assert [fault["line"] for fault in found["faults"]] == [2, 3, 4, 5]


def two_ids():
    content = coco(["a.png", "b.png"], [BBOX])
    content["images"][1]["id"] = 0
    return content


BROKEN = {
    "bad YAML": {"data.yaml": "train: .\nnames: [dog\n"},
    "each once": {"data.yaml": "train: .\nnames: {0: dog, 2: cat}\n"},
    "levels of nesting": {"data.yaml": "[" * 100_000},
    "no such folder": {"data.yaml": "train: pictures\nnames: [dog]\n"},
    "out of range": yolo(f"1 {MIDDLE}"),
    "cut short": {"x.json": json.dumps(coco(["a.png"], [BBOX]))[:-9]},
    "nested over": {"x.json": '{"images":' + "[" * 100_000},
    "have one id": {"x.json": two_ids()},
    "is not in": {"x.json": coco(["gone.png"], [BBOX])},
    "needs a known": {"x.json": coco(["a.png"], [{**BBOX, "category_id": 1}])},
    "look like fractions": {"x.json": coco(["a.png"], [{"bbox": [0.2, 0.2, 0.5, 0.5]}])},
    "labelled twice": {"x.json": coco(["a.png"], [BBOX]), "y.json": coco(["a.png"], [])},
    "mismatched tag": {"a.xml": voc("<object>")},
    "lacks a coordinate": {"a.xml": voc(voc_box(box=(1, 2, "nan", 9)))},
    "64 deep": {"a.xml": "<annotation>" + "<a>" * 100_000},
    "DOCTYPE": {"a.xml": '<!DOCTYPE a [<!ENTITY e "dog">]>' + voc(voc_box("&e;"))},
    "no labels for them": {},
}


@pytest.mark.parametrize("message", BROKEN)
def test_a_broken_export_is_refused_with_the_cause(nn, message):
    picture("set/a.png")
    for name, content in BROKEN[message].items():
        write(f"set/{name}", content)
    run = nn("check", "set")
    assert run.returncode == 1
    assert message in run.stdout


@pytest.mark.parametrize("name", ["images/train0.png", "labels/train0.txt"])
def test_a_pipe_is_named_and_not_waited_for(nn, name):
    path = Path(yolo_set("set", ["dog"], train=[DOG], valid=[DOG]), "train", name)
    path.unlink()
    os.mkfifo(path)
    assert f"{name}: " in nn("check", "set", timeout=20).stdout
    assert nn("eval", "set", *fixed_model(dog=0.9), "--split", "train", timeout=20).returncode == 1


def test_real_exports_give_every_picture_and_box(nn):
    with tarfile.open(nn.shared("data/exports.tar.gz")) as archive:
        for member in archive:
            if member.isfile():
                Path(member.name).parent.mkdir(parents=True, exist_ok=True)
                Path(member.name).write_bytes(archive.extractfile(member).read())
    # Two of BCCD's boxes have no size.
    for name, expected in ("bccd", [20, 349]), ("cvat", [12, 125]), ("labelme", [13, 47]):
        splits = sizes(check(nn, f"exports/{name}")).values()
        assert [sum(column) for column in zip(*splits, strict=True)] == expected


def test_pictures_that_are_left_out_or_share_labels_are_named(nn):
    write("coco/x.json", coco(["a.png"], [BBOX]))
    for name in "images/a.png", "drawn/a.png":
        picture(f"coco/{name}")
    assert [fault["file"] for fault in check(nn, "coco")["faults"]][:1] == ["coco/drawn/a.png"]

    for name in "a.png", "a.jpg":
        picture(name)
    write("a.txt", DOG)
    write("train.txt", "a.jpg\n")
    write("valid.txt", "a.png\na.png\n")
    write("set.data", "classes=1\ntrain=train.txt\nvalid=valid.txt\n")
    faults = str(check(nn, "set.data")["faults"])
    assert "same label file as a.jpg" in faults
    assert "a.png is listed twice" in faults
