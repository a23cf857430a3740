#!/usr/bin/env python3
"""Check that OpenCV 4 loads a model that nn trained, and finds the same boxes.

    scripts/check_opencv.py cfg/toy.cfg toy/run/toy_final.weights toy/valid/*.png

Each picture is first brought to the network's size, since the two resize differently.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np

THRESHOLD, NMS = 0.25, 0.45
CONFIDENCE_TOLERANCE, PIXEL_TOLERANCE = 0.002, 0.5


@dataclass(frozen=True)
class Found:
    class_id: int
    confidence: float
    box: tuple[float, ...]  # left, top, width, height

    def matches(self, other: "Found") -> bool:
        return (
            self.class_id == other.class_id
            and abs(self.confidence - other.confidence) <= CONFIDENCE_TOLERANCE
            and np.allclose(self.box, other.box, rtol=0, atol=PIXEL_TOLERANCE)
        )


def ask(*command: object) -> Any:
    return json.loads(subprocess.check_output([str(word) for word in command]))


def nn_objects(options: argparse.Namespace, picture: Any) -> list[Found]:
    with tempfile.NamedTemporaryFile(suffix=".png") as file:
        cv2.imwrite(file.name, picture)
        settings = ("--device=cpu", "--format=jsonl", f"--thresh={THRESHOLD}", f"--nms={NMS}")
        record = ask(options.nn, "detect", options.cfg, options.weights, file.name, *settings)
    return [Found(o["class_id"], o["confidence"], tuple(o["box"])) for o in record["objects"]]


def opencv_objects(network: Any, picture: Any) -> list[Found]:
    size = np.array(picture.shape[1::-1])
    network.setInput(cv2.dnn.blobFromImage(picture, 1 / 255, swapRB=True))
    rows = np.concatenate(network.forward(network.getUnconnectedOutLayersNames()))
    slots, classes = np.nonzero(rows[:, 5:] > THRESHOLD)
    scores = rows[slots, 5 + classes]
    extents = rows[slots, 2:4] * size
    starts = rows[slots, :2] * size - extents / 2
    boxes = np.hstack([starts, extents]).tolist()
    kept = cv2.dnn.NMSBoxesBatched(boxes, scores.tolist(), classes.tolist(), THRESHOLD, NMS)
    ends, starts = np.clip(starts + extents, 0, size), np.clip(starts, 0, size)
    return [Found(classes[i], scores[i], (*starts[i], *(ends[i] - starts[i]))) for i in kept]


def unmatched(objects: list[Found], others: list[Found]) -> list[Found]:
    sure = [found for found in objects if found.confidence > THRESHOLD + CONFIDENCE_TOLERANCE]
    return [found for found in sure if not any(found.matches(other) for other in others)]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("cfg", help="a colour network, with the default nms_kind")
    parser.add_argument("weights")
    parser.add_argument("pictures", nargs="+")
    parser.add_argument("--nn", default=Path(__file__).parent.parent / "nn")
    options = parser.parse_args()
    network = cv2.dnn.readNetFromDarknet(options.cfg, options.weights)
    shape = ask(options.nn, "info", options.cfg, "--format=json")["input"]
    objects = differences = 0
    for path in options.pictures:
        if (original := cv2.imread(path)) is None:
            sys.exit(f"OpenCV cannot read {path}")
        picture = cv2.resize(original, (shape["width"], shape["height"]))
        ours, theirs = nn_objects(options, picture), opencv_objects(network, picture)
        objects += len(ours)
        for finder, alone in (("nn", unmatched(ours, theirs)), ("OpenCV", unmatched(theirs, ours))):
            differences += len(alone)
            for found in alone:
                print(f"{path}: only {finder} finds {found}")
    print(f"{objects} objects in {len(options.pictures)} pictures, {differences} differences")
    sys.exit(differences > 0 or objects == 0)


if __name__ == "__main__":
    main()
