#!/usr/bin/env python3
"""Scores nn track beside Ultralytics' trackers: MOTA, IDF1 and identity switches, at IoU 0.5.

SEQUENCES holds NAME/det/det.txt and NAME/gt/gt.txt, as MOTChallenge lays them out. Every tracker
runs with its defaults. It needs motmetrics; the peers need ultralytics and lap.
"""

import argparse
import subprocess
from pathlib import Path
from typing import Any

import motmetrics
import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.float64]  # frame, id, left, top, width, height, confidence


def parse_rows(text: str) -> Rows:
    return np.array([line.split(",")[:7] for line in text.split()], float).reshape(-1, 7)


def track_with_nn(program: str, detections: Path) -> Rows:
    command = [program, "track", str(detections), "--format", "mot"]
    return parse_rows(subprocess.run(command, check=True, capture_output=True, text=True).stdout)


def track_with_peer(name: str, detections: Path) -> Rows:
    from ultralytics.engine.results import Boxes
    from ultralytics.trackers.track import TRACKER_MAP
    from ultralytics.utils import ROOT, YAML, IterableSimpleNamespace

    settings = YAML.load(ROOT / "cfg" / "trackers" / f"{name}.yaml")
    tracker = TRACKER_MAP[name](args=IterableSimpleNamespace(**settings))
    rows = parse_rows(detections.read_text()).astype(np.float32)
    tracks = []
    for frame in range(1, int(rows[:, 0].max()) + 1):
        found = rows[rows[:, 0] == frame]
        corners = np.hstack([found[:, 2:4], found[:, 2:4] + found[:, 4:6]])
        boxes = Boxes(np.hstack([corners, found[:, 6:], 0 * found[:, 6:]]), orig_shape=None)
        for left, top, right, bottom, number, confidence, *_ in tracker.update(boxes):
            tracks.append([frame, number, left, top, right - left, bottom - top, confidence])
    return np.array(tracks, float).reshape(-1, 7)


def distances(truth: Rows, tracks: Rows) -> Rows:
    """1 - IoU, or NaN below 0.5. motmetrics 1.4's own function fails under NumPy 2."""
    a, b = truth[:, None, 2:6], tracks[None, :, 2:6]
    far = np.minimum(a[..., :2] + a[..., 2:], b[..., :2] + b[..., 2:])
    shared = np.maximum(far - np.maximum(a[..., :2], b[..., :2]), 0).prod(-1)
    iou = shared / np.maximum(a[..., 2:].prod(-1) + b[..., 2:].prod(-1) - shared, 1e-9)
    return np.where(iou >= 0.5, 1 - iou, np.nan)


def compare(truth: Rows, tracks: Rows) -> Any:
    truth = truth[truth[:, 6] >= 1]
    events = motmetrics.MOTAccumulator()
    for frame in np.union1d(truth[:, 0], tracks[:, 0]):
        a, b = truth[truth[:, 0] == frame], tracks[tracks[:, 0] == frame]
        events.update(a[:, 1].astype(int), b[:, 1].astype(int), distances(a, b), int(frame))
    return events


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sequences", type=Path)
    parser.add_argument("--nn", default="./nn")
    parser.add_argument("--peers", nargs="*", default=["bytetrack", "ocsort"])
    options = parser.parse_args()
    folders = sorted(path.parents[1] for path in options.sequences.glob("*/gt/gt.txt"))
    if not folders:
        parser.error(f"no NAME/gt/gt.txt in {options.sequences}")
    print("| Tracker | MOTA | IDF1 | Switches |\n|---|---|---|---|")
    for name in ["nn", *options.peers]:
        events = []
        for folder in folders:
            found = folder / "det/det.txt"
            rows = (
                track_with_nn(options.nn, found) if name == "nn" else track_with_peer(name, found)
            )
            events.append(compare(parse_rows((folder / "gt/gt.txt").read_text()), rows))
        table = motmetrics.metrics.create().compute_many(
            events, metrics=["mota", "idf1", "num_switches"], generate_overall=True
        )
        mota, idf1, switches = table.loc["OVERALL"]
        print(f"| {name} | {100 * mota:.2f} | {100 * idf1:.2f} | {switches:.0f} |")


if __name__ == "__main__":
    main()
