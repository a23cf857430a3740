"""A result is right, or nn says why it may not be."""

import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

from .makers import coco, data_set, fixed_model, picture, write


def eval_coco(nn, annotations):
    write("instances.json", json.dumps(annotations))
    return nn(
        "eval",
        "pets.data",
        *fixed_model(0.001, 0.9),
        "--coco",
        "instances.json",
        "--format",
        "json",
    )


def test_coco_categories_of_other_names_are_reported(nn):
    """Categories that the names file lacks are named in a warning or an error, not just matched by
    their order."""
    data_set()
    assert json.loads(eval_coco(nn, coco()).stdout)["ap50"] == 1
    run = eval_coco(nn, coco(["lorry", "tractor"]))
    assert "lorry" in run.stderr and "tractor" in run.stderr


def test_one_odd_coco_category_does_not_move_the_others(nn):
    """The category "dog" is the class "dog", however another category is spelt, and nn names the odd
    one."""
    data_set()
    annotations = coco(["dog", "cat"])
    for annotation in annotations["annotations"]:
        annotation["category_id"] = 1
    assert json.loads(eval_coco(nn, annotations).stdout)["ap50"] == 1
    annotations["categories"][1]["name"] = "kitten"
    run = eval_coco(nn, annotations)
    assert "kitten" in run.stderr and json.loads(run.stdout)["ap50"] == 1


@pytest.mark.parametrize("first, second", [("a/1.jpg", "b/1.jpg"), ("01.jpg", "1.jpg")])
def test_coco_results_that_share_an_image_id_are_reported(nn, first, second):
    """A warning names two pictures that have one image_id."""
    for name in first, second, "2.jpg":
        picture(name)
    command = "detect", *fixed_model(0.9), "--format", "coco", first
    assert [found["image_id"] for found in json.loads(nn.ok(*command, "2.jpg").stdout)] == [1, 2]
    run = nn(*command, second)
    assert f'"{first}" and "{second}" both get the image_id 1' in run.stderr


def diagonal_cell(path, name):
    """The number where the row and the column of that name meet."""
    texts = [
        (
            text.text,
            float(text.get("x")),
            float(text.get("y")),
            "rotate" in text.get("transform", ""),
        )
        for text in ElementTree.parse(path).findall(".//{*}text")
    ]
    row, column = (
        next(y for text, _, y, turned in texts if text == name and turned == wanted)
        for wanted in (False, True)
    )
    return sum(
        int(text)
        for text, x, y, _ in texts
        if text.isdigit() and abs(x - column) < 12 and abs(y - row) < 12
    )


def test_confusion_matrix_agrees_with_the_scores(nn):
    """The diagonal holds each class's true positives, also where a box has a second, stronger
    class."""
    data_set()
    for cat in 0.1, 0.9:
        run = nn.ok(
            "eval", "pets.data", *fixed_model(cat, 0.8), "--format", "json", "--out", "charts"
        )
        dog = json.loads(run.stdout)["classes"][1]
        assert diagonal_cell("charts/confusion.svg", "dog") == dog["true_positives"], (
            f"with a cat at {cat}"
        )


def test_dontload_cfg_reads_the_weights_that_it_trained(nn):
    """Weights load with the cfg that trained them, also with dontload=1."""
    data_set()
    write(
        "skip.cfg",
        Path("pets.cfg").read_text().replace("activation=leaky", "activation=leaky\ndontload=1"),
    )
    for stem in "pets", "skip":
        nn.ok("train", "pets.data", f"{stem}.cfg", "--out", stem)
        run = nn.ok("detect", f"{stem}.cfg", f"{stem}/{stem}_final.weights", "0.jpg")
        assert "untrained" not in run.stderr
