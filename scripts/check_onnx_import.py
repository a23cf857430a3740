#!/usr/bin/env python3
"""Compares what nn and ONNX Runtime find with the same ONNX files.

    scripts/check_onnx_import.py MODEL.onnx [MODEL.onnx ...] --pictures A.png B.png [--device gpu]

Pictures are first brought to each model's size. Objects must agree within 0.002 in confidence and
0.5 px, keypoints within 1 px, and polygons must cover the masks at IoU 0.9. In half precision the
limits are 0.03 and IoU 0.9. It needs numpy, onnx, onnxruntime and OpenCV.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from onnx_reference import THRESHOLD, Array, Model, Object, iou


def corners_of(item: Object) -> Array:
    left, top, width, height = item["box"]
    return np.array([left, top, left + width, top + height])


def filled(polygons: list[list[float]], shape: tuple[int, ...]) -> Array:
    """The pixels whose centres lie inside an odd number of the polygons."""
    y, x = np.mgrid[: shape[0], : shape[1]] + 0.5
    inside = np.zeros(shape, bool)
    for polygon in polygons:
        points = np.reshape(polygon, (-1, 2))
        for (x1, y1), (x2, y2) in zip(points, np.roll(points, 1, 0), strict=True):
            rows = (y[:, 0] < y1) != (y[:, 0] < y2)
            inside[rows] ^= x[rows] < x1 + (y[rows] - y1) * (x2 - x1) / ((y2 - y1) or 1)
    return inside


@dataclass
class Agreement:
    """The worst differences so far. np.max and np.min pass a NaN on, so that it fails."""

    is_half: bool
    objects: int = 0
    unmatched: int = 0
    confidence: float = 0
    pixels: float = 0
    overlap: float = 1
    keypoints: float = 0
    mask_overlap: float = 1

    @property
    def tolerance(self) -> float:
        return 0.03 if self.is_half else 0.002

    def add_pair(self, found: Object, expected: Object) -> None:
        self.objects += 1
        ours, theirs = corners_of(found), corners_of(expected)
        distance = np.abs(ours - theirs).max()
        self.confidence = np.max(
            [self.confidence, abs(found["confidence"] - expected["confidence"])]
        )
        self.pixels = np.max([self.pixels, distance])
        if distance > 0.5:
            self.overlap = np.min([self.overlap, iou(ours, theirs)])
        if "keypoints" in expected:
            points = np.array(found.get("keypoints", [[np.nan] * 3]))
            self.keypoints = np.max(
                [self.keypoints, np.abs(points[:, :2] - expected["keypoints"][:, :2]).max()]
            )
        if "mask" in expected:
            mask = filled(found.get("polygons", []), expected["mask"].shape)
            overlap = ((mask & expected["mask"]).sum() + 1) / ((mask | expected["mask"]).sum() + 1)
            self.mask_overlap = np.min([self.mask_overlap, overlap])

    def add_objects(self, found: list[Object], expected: list[Object]) -> None:
        """An object that close to the threshold may come or go."""
        left, missing = list(found), []
        for item in expected:
            distances = [
                np.abs(corners_of(other) - corners_of(item)).max()
                + abs(other["confidence"] - item["confidence"])
                if other["class_id"] == item["class_id"]
                else np.inf
                for other in left
            ]
            best = int(np.argmin(distances)) if left else 0
            if left and distances[best] < max(2, 0.2 * max(item["box"][2:])):
                self.add_pair(left.pop(best), item)
            else:
                missing.append(item)
        self.unmatched += sum(
            not item["confidence"] < THRESHOLD + self.tolerance for item in left + missing
        )

    def add_classes(self, found: list[Object], expected: Array) -> None:
        self.objects += len(found)
        confidences = np.array([item["confidence"] for item in found])
        for theirs in (expected[[item["class_id"] for item in found]], np.sort(expected)[::-1][:5]):
            self.confidence = np.max([self.confidence, np.abs(confidences - theirs).max()])

    def holds(self) -> bool:
        boxes = self.overlap >= 0.9 if self.is_half else self.pixels <= 0.5
        parts = self.keypoints <= 1 and self.mask_overlap >= 0.9
        return bool(
            self.objects
            and not self.unmatched
            and self.confidence <= self.tolerance
            and boxes
            and parts
        )

    def __str__(self) -> str:
        return (
            f"{self.objects:4} objects, {self.unmatched} unmatched, confidence {self.confidence:.5f}, "
            f"{self.pixels:.2f} px, IoU {self.overlap:.3f}, keypoints {self.keypoints:.2f} px, masks {self.mask_overlap:.3f}"
        )


def compare(
    program: Path, path: Path, pictures: list[Path], device: str, precision: str
) -> Agreement:
    model = Model(path)
    agreement = Agreement(model.is_half or precision != "fp32")
    images = [model.letterbox(cv2.imread(str(picture))) for picture in pictures]
    command = "classify" if model.family == "classifier" else "detect"
    with tempfile.TemporaryDirectory() as scratch:
        copies = [f"{scratch}/{index}.png" for index in range(len(images))]
        for copy, image in zip(copies, images, strict=True):
            cv2.imwrite(copy, image)
        options = [f"--device={device}", f"--precision={precision}", "--format=jsonl"]
        run = subprocess.run(
            [program, command, path, *copies, *options], capture_output=True, text=True, check=False
        )
    if run.returncode != 0:
        raise RuntimeError(run.stderr.strip())
    for image, line in zip(images, run.stdout.splitlines(), strict=True):
        if command == "classify":
            agreement.add_classes(json.loads(line)["classes"], model.classify(image))
        else:
            agreement.add_objects(json.loads(line)["objects"], model.detect(image))
    return agreement


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("models", metavar="MODEL", type=Path, nargs="+")
    parser.add_argument("--pictures", type=Path, nargs="+", required=True)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--precision", default="fp32")
    parser.add_argument("--nn", type=Path, default=Path(__file__).resolve().parent.parent / "nn")
    options = parser.parse_args()
    failures = 0
    for path in options.models:
        try:
            agreement = compare(
                options.nn.resolve(), path, options.pictures, options.device, options.precision
            )
            holds, text = agreement.holds(), str(agreement)
        except RuntimeError as error:
            holds, text = False, str(error)
        print(f"{'ok' if holds else 'FAILED':6} {path.stem:22} {text}", flush=True)
        failures += not holds
    if failures:
        sys.exit(f"{failures} of {len(options.models)} models differ")


if __name__ == "__main__":
    main()
