#!/usr/bin/env python3
"""Export networks to ONNX, and compare what ONNX Runtime and nn make of the same pictures.

    scripts/check_onnx.py CFG [CFG ...] --pictures A.png B.png [--set net.width=320]

A cfg with no weights beside it gets seeded ones. A classifier's input must be square, or nn would
crop the pictures. It needs numpy, onnx, onnxruntime and pillow.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from PIL import Image

Floats = NDArray[np.floating[Any]]

TOLERANCE = 1e-3
COMPARED_OBJECTS = 2000  # the likeliest of each picture


class Nn:
    """The program, with one network."""

    def __init__(self, cfg: Path, options: argparse.Namespace, scratch: Path) -> None:
        self.program, self.cfg = options.nn, cfg
        self.overrides = [f"--set={text}" for text in options.set]
        self.weights = cfg.with_suffix(".weights")
        if not self.weights.exists():
            self.weights = scratch / "seeded.weights"
            self.run("export", cfg, "--weights", self.weights)

    def run(self, *arguments: object) -> str:
        words = [self.program, *map(str, arguments), *self.overrides]
        result = subprocess.run(words, capture_output=True, text=True, check=False)
        if result.returncode != 0:
            sys.exit(result.stderr)
        return result.stdout

    def answer(self, command: str, picture: Path, *options: str) -> Any:
        settings = ["--device=cpu", "--format=jsonl", *options]
        return json.loads(self.run(command, self.cfg, self.weights, picture, *settings))


def fit_picture(source: Path, shape: list[int], copy: Path) -> Floats:
    """Saves a copy of the network's size, which nn takes as it is, and returns it as [C,H,W]."""
    channels, height, width = shape
    image = Image.open(source).convert("L" if channels == 1 else "RGB").resize((width, height))
    image.save(copy)
    pixels = np.asarray(image, dtype=np.float32).reshape(height, width, channels)
    return pixels.transpose(2, 0, 1) / np.float32(255)


def detector_error(nn: Nn, picture: Path, boxes: Floats, scores: Floats) -> float:
    """Each of nn's objects must be one of the model's, and nn must lack none of the likeliest."""
    likeliest = np.sort(scores, axis=None)[::-1][:COMPARED_OBJECTS]
    threshold = min(max(float(likeliest[-1]) * (1 - TOLERANCE), 0), 1)
    record = nn.answer("detect", picture, "--nms=0", f"--thresh={threshold:.9g}")
    objects = record["objects"][: len(likeliest)]
    confidences = np.zeros(len(likeliest))
    confidences[: len(objects)] = [item["confidence"] for item in objects]
    errors = [np.abs(confidences - np.maximum(likeliest, 0)).max()]

    centres, sizes = boxes[:, :2], boxes[:, 2:]
    corners = np.hstack([centres - sizes / 2, centres + sizes / 2]).clip(0, 1)
    extent = np.array([record["width"], record["height"]] * 2)
    for item in objects:
        left, top, width, height = item["box"]
        own = np.array([left, top, left + width, top + height]) / extent
        score_errors = np.abs(scores[:, item["class_id"]] - item["confidence"])
        errors.append(np.maximum(np.abs(corners - own).max(axis=1), score_errors).min())
    return float(np.max(errors))


def classifier_error(nn: Nn, picture: Path, output: Floats) -> float:
    expected = output.ravel()
    found = np.full(len(expected), np.nan)
    for item in nn.answer("classify", picture, f"--top={len(expected)}")["classes"]:
        found[item["class_id"]] = item["confidence"]
    return float(np.abs(found - expected).max())


def largest_error(cfg: Path, options: argparse.Namespace, scratch: Path) -> float:
    nn, model = Nn(cfg, options, scratch), scratch / "model.onnx"
    nn.run("export", cfg, nn.weights, "--onnx", model)
    onnx.checker.check_model(model, full_check=True)
    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    shape = session.get_inputs()[0].shape[1:]
    copies = [scratch / f"{index}.png" for index in range(len(options.pictures))]
    images = [fit_picture(a, shape, b) for a, b in zip(options.pictures, copies, strict=True)]
    outputs = session.run(None, {"images": np.stack(images)})
    errors = [
        detector_error(nn, copy, outputs[0][index], outputs[1][index])
        if len(outputs) == 2
        else classifier_error(nn, copy, outputs[0][index])
        for index, copy in enumerate(copies)
    ]
    return float(np.max(errors))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("cfgs", metavar="CFG", type=Path, nargs="+")
    parser.add_argument("--pictures", type=Path, nargs="+", required=True, help="one batch")
    parser.add_argument("--set", action="append", default=[], help="as nn takes it")
    parser.add_argument("--nn", type=Path, default=Path(__file__).resolve().parent.parent / "nn")
    options = parser.parse_args()
    failures = 0
    for cfg in options.cfgs:
        with tempfile.TemporaryDirectory() as scratch:
            error = largest_error(cfg, options, Path(scratch))
        agrees = error <= TOLERANCE
        print(f"{'ok' if agrees else 'FAILED':6} {error:.1e}  {cfg}", flush=True)
        failures += not agrees
    if failures:
        sys.exit(f"{failures} of {len(options.cfgs)} differ by more than {TOLERANCE}")


if __name__ == "__main__":
    main()
