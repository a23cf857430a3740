"""Tiny labelled sets in each format, and a model whose detections are known."""

import json
import struct
from pathlib import Path

import numpy as np
from PIL import Image

WIDTH, HEIGHT = 80, 40
# What the fixed model finds: the middle half of the picture.
MIDDLE = "0.5 0.5 0.5 0.5"


def write(path, content):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(content if isinstance(content, str) else json.dumps(content, indent=1))


def picture(path, size=(WIDTH, HEIGHT)):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.linear_gradient("L").resize(size).convert("RGB").save(path)


def fixed_model(**scores):
    """A cfg, weights and names that find MIDDLE in any picture, with a score for each class."""
    count = len(scores)
    write(
        "fixed.cfg",
        f"[net]\nwidth=32\nheight=32\nchannels=3\n[avgpool]\n"
        f"[convolutional]\nfilters={count + 5}\nsize=1\nactivation=linear\n"
        f"[yolo]\nmask=0\nnum=1\nanchors=16,16\nclasses={count}\n",
    )
    write("fixed.names", "".join(f"{name}\n" for name in scores))
    biases = [0, 0, 0, 0, 20, *(np.log(score / (1 - score)) for score in scores.values())]
    values = np.float32(biases + [0] * 3 * len(biases))
    Path("fixed.weights").write_bytes(struct.pack("<3iq", 0, 2, 5, 0) + values.tobytes())
    return "fixed.cfg", "fixed.weights"


def yolo_set(folder, names, **splits):
    """Each split is a list of the texts of its label files."""
    for split, labels in splits.items():
        for number, text in enumerate(labels):
            picture(f"{folder}/{split}/images/{split}{number}.png")
            write(f"{folder}/{split}/labels/{split}{number}.txt", text)
    write(
        f"{folder}/data.yaml",
        f"train: ../train/images\nval: ../valid/images\ntest: ../test/images\n"
        f"names: {json.dumps(names)}\n",
    )
    return folder


def coco(files, objects, categories=((7, "dog"), (3, "cat"))):
    """`objects` are the fields of annotations, which are by default dogs in the first picture."""
    return {
        "annotations": [{"image_id": 0, "category_id": 7, **item} for item in objects],
        "images": [
            {"id": number, "file_name": name, "width": WIDTH, "height": HEIGHT}
            for number, name in enumerate(files)
        ],
        "categories": [{"id": number, "name": name} for number, name in categories],
    }


def voc_box(name="dog", box=(20, 10, 60, 30), more=""):
    sides = zip(("xmin", "ymin", "xmax", "ymax"), box, strict=True)
    edges = "".join(f"<{side}>{value}</{side}>" for side, value in sides)
    return f"<object><name>{name}</name>{more}<bndbox>{edges}</bndbox></object>\n"


def voc(objects, filename="stale.jpg", size=(WIDTH, HEIGHT)):
    return (
        f"<annotation><filename>{filename}</filename>\n"
        f"<size><width>{size[0]}</width><height>{size[1]}</height></size>\n{objects}</annotation>"
    )


def cvat(body):
    labels = "".join(f"<label><name>{name}</name></label>" for name in ("dog", "cat"))
    size = f"<original_size><width>{WIDTH}</width><height>{HEIGHT}</height></original_size>"
    return f"<annotations><meta><task><labels>{labels}</labels>{size}</task></meta>{body}</annotations>"


def cvat_image(shapes, name="a.png", more=""):
    return f'<image name="{name}" width="{WIDTH}" height="{HEIGHT}" {more}>{shapes}</image>'


def labelme(*shapes):
    return {
        "shapes": [{"label": "dog", **shape} for shape in shapes],
        "imagePath": "..\\elsewhere\\a.png",
        "imageWidth": WIDTH,
        "imageHeight": HEIGHT,
    }


def label_studio(kind, **value):
    result = {"type": kind, "original_width": WIDTH, "original_height": HEIGHT}
    annotation = {"result": [{**result, "value": {kind: ["dog"], **value}}]}
    return [{"data": {"image": "/data/upload/3/0a1b2c3d-a.png"}, "annotations": [annotation]}]


def check(nn, data):
    return json.loads(nn("check", data, "--format", "json").stdout)


def evaluate(nn, *arguments):
    return json.loads(nn.ok("eval", *arguments, "--format", "json").stdout)
