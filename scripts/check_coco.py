#!/usr/bin/env python3
"""Check that nn eval --coco agrees with pycocotools.

    scripts/check_coco.py coco.data val.txt instances.json yolov4.cfg yolov4.weights

The list must be the DATA file's valid list, and must hold every image of the annotations.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

TOLERANCE = 0.003


def ask(*command: object) -> Any:
    return json.loads(subprocess.check_output([str(word) for word in command]))


def reference_scores(annotations: str, detections: Any) -> dict[str, float]:
    truth = COCO(annotations)
    truth.dataset.setdefault("info", {})
    evaluation = COCOeval(truth, truth.loadRes(detections), "bbox")
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    return dict(zip(("ap", "ap50", "ap75"), evaluation.stats, strict=False))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    for name in ("data", "list", "annotations", "cfg", "weights"):
        parser.add_argument(name)
    parser.add_argument("--nn", default=Path(__file__).parent.parent / "nn")
    given = parser.parse_args()
    model = (given.cfg, given.weights)
    scores = ask(given.nn, "eval", given.data, *model, "--coco", given.annotations, "--format=json")
    threshold = scores["settings"]["detection_thresh"]
    found = ask(given.nn, "detect", *model, given.list, "--thresh", threshold, "--format=coco")
    reference = reference_scores(given.annotations, found)
    for name, expected in reference.items():
        print(f"{name}: nn {scores[name]:.4f}, pycocotools {expected:.4f}")
    if not all(abs(scores[name] - expected) <= TOLERANCE for name, expected in reference.items()):
        sys.exit(f"they differ by more than {TOLERANCE}")


if __name__ == "__main__":
    main()
