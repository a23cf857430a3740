"""Labels and data sets as people's tools leave them."""

import json
from pathlib import Path

from PIL import Image

from .makers import dog_photo, nano

BOX = "0 0.5 0.5 0.2 0.2\n"
DOG = "11 0.284 0.664 0.249 0.625\n"  # in the dog photo, as nano-voc numbers it


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def check(nn, pictures):
    """What nn check finds in {picture: label}, with one class. A label of None makes no file."""
    for number, (name, label) in enumerate(pictures.items()):
        Image.new("RGB", (64, 48), (90 * number, 120, 60)).save(name)
        if label is not None:
            write(Path(name).with_suffix(".txt"), label)
    write("train.txt", "\n".join(pictures))
    write("set.data", "classes=1\ntrain=train.txt\n")
    return json.loads(nn("check", "set.data", "--format", "json").stdout)


def objects(found):
    return found["classes"][0]["train_objects"]


def dog_set(nn, label=DOG, classes=20, more_names=""):
    """The operands that score nano-voc on the photo."""
    Path("a.png").write_bytes(dog_photo(nn).read_bytes())
    write("a.txt", label)
    write("valid.txt", "a.png\n")
    write("set.names", nano(nn, "names").read_text().rstrip() + "\n" + more_names)
    write("set.data", f"classes={classes}\nvalid=valid.txt\nnames=set.names\n")
    return "set.data", nano(nn, "cfg"), nano(nn, "weights")


def evaluate(nn, **changes):
    return nn("eval", *dog_set(nn, **changes), "--format", "json")


def ap50(run):
    assert run.returncode == 0, run.stderr
    return json.loads(run.stdout)["ap50"]


def test_pictures_that_share_a_label_file_are_reported(nn):
    """a.jpg and a.png are different pictures, so nn says that both take their boxes from a.txt."""
    assert not check(nn, {"a.jpg": BOX, "b.png": BOX})["faults"]
    faults = str(check(nn, {"a.jpg": BOX, "a.png": BOX})["faults"])
    assert "a.png" in faults and "same label file as a.jpg" in faults


def test_polygon_is_not_read_as_three_boxes(nn):
    """Seven points that touch the left and top edges are one object, with a warning."""
    assert objects(check(nn, {"a.jpg": BOX})) == 1
    found = check(nn, {"a.jpg": "0 0.4 0.5 0.2 0.6 0 0.4 0.05 0.15 0.2 0 0.45 0.1 0.5 0.3\n"})
    assert objects(found) == 1 and "a.txt" in str(found["faults"])


def test_box_a_little_wider_than_the_picture_is_used(nn):
    """A width of 1.02 does not stop training: Darknet clips such a box. A warning is fine."""
    for width in "1", "1.000001", "1.02":
        found = check(nn, {"a.jpg": f"0 0.5 0.5 {width} 0.3\n"})
        assert (found["errors"], objects(found)) == (0, 1), found["faults"]


def test_box_of_no_size_is_left_out_with_a_warning(nn):
    """A stray click's box, which Darknet drops, is named and does not stop the run."""
    assert ap50(evaluate(nn)) == 1
    run = evaluate(nn, label=DOG + "11 0.3 0.3 0 0\n")
    assert ap50(run) == 1
    assert "a.txt" in run.stderr


def test_repeated_label_line_counts_once_with_a_warning(nn):
    """A line that is there twice does not halve the score in silence."""
    assert ap50(evaluate(nn)) == 1
    run = evaluate(nn, label=DOG * 2)
    assert "a.txt" in run.stderr and ap50(run) == 1


def test_stale_classes_in_the_data_file_does_not_stop_map(nn):
    """Where the cfg, weights and names agree, detector map takes the cfg's count,
    as Darknet does."""
    for classes in 20, 1:
        assert "100.00" in nn.ok("detector", "map", *dog_set(nn, classes=classes)).stdout


def test_spare_names_do_not_stop_eval(nn):
    """More names than classes is a warning in eval, as it is in detect."""
    assert ap50(evaluate(nn)) == 1
    run = evaluate(nn, more_names="spare\n")
    assert ap50(run) == 1
    assert "set.names" in run.stderr


def test_cvat_export_is_read_where_it_was_unpacked(nn):
    """CVAT's YOLO 1.1 archive writes data/ before each path but has no such folder; nn finds the
    files."""
    for folder in "data", "export":
        write(
            f"{folder}/obj.data",
            "classes = 1\ntrain = data/train.txt\nnames = data/obj.names\nbackup = backup/\n",
        )
        write(f"{folder}/obj.names", "thing\n")
        write(f"{folder}/train.txt", "data/obj_train_data/a.jpg\n")
        write(f"{folder}/obj_train_data/a.txt", BOX)
        Image.new("RGB", (64, 48)).save(f"{folder}/obj_train_data/a.jpg")
        assert (
            objects(json.loads(nn.ok("check", f"{folder}/obj.data", "--format", "json").stdout))
            == 1
        )
        Path(folder).rename(f"{folder}-done")


def test_voc_annotation_is_not_taken_for_no_objects(nn):
    """For a picture labelled in b.xml, nn names that file, and does not just advise an
    empty b.txt."""
    write(
        "b.xml",
        "<annotation><size><width>64</width><height>48</height></size><object><name>0</name>"
        "<bndbox><xmin>8</xmin><ymin>8</ymin><xmax>40</xmax><ymax>30</ymax></bndbox>"
        "</object></annotation>\n",
    )
    found = check(nn, {"a.jpg": BOX, "b.jpg": None})
    assert objects(found) == 1 and "b.xml" in str(found["faults"])
