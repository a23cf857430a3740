#!/usr/bin/env python3
"""Trains cfg/fashion.cfg on Fashion-MNIST, and fails unless it gets 92 % of the test set right.

The data set is by Han Xiao, Kashif Rasul and Roland Vollgraf of Zalando Research, under the MIT
licence. Debian packages it as dataset-fashion-mnist. Options that this script does not know go to
nn train.
"""

import argparse
import gzip
import json
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CLASSES = [
    "t-shirt",
    "trouser",
    "pullover",
    "dress",
    "coat",
    "sandal",
    "shirt",
    "sneaker",
    "bag",
    "boot",
]
SIDE = 28
IMAGES_HEADER, LABELS_HEADER = 16, 8
TARGET = 0.92


def write_pictures(source: Path, part: str, folder: Path) -> None:
    """Writes one part of the data set as a folder of pictures for each class."""
    pixels = gzip.decompress((source / f"{part}-images-idx3-ubyte.gz").read_bytes())
    labels = gzip.decompress((source / f"{part}-labels-idx1-ubyte.gz").read_bytes())
    for name in CLASSES:
        (folder / name).mkdir(parents=True, exist_ok=True)
    header = f"P5 {SIDE} {SIDE} 255\n".encode()
    for index, label in enumerate(labels[LABELS_HEADER:]):
        start = IMAGES_HEADER + index * SIDE * SIDE
        picture = header + pixels[start : start + SIDE * SIDE]
        (folder / CLASSES[label] / f"{index}.pgm").write_bytes(picture)


def lay_out(source: Path, folder: Path) -> Path:
    """Returns the .data file. It is written last, so a folder that has one is complete."""
    data = folder / "fashion.data"
    if not data.exists():
        write_pictures(source, "train", folder / "train")
        write_pictures(source, "t10k", folder / "test")
        (folder / "fashion.names").write_text("\n".join(CLASSES) + "\n")
        data.write_text("classes=10\ntrain=train\nvalid=test\nlabels=fashion.names\n")
    return data


def run_in(folder: Path, *command: str | Path) -> bytes:
    result = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, check=False)
    if result.returncode != 0:
        sys.exit(1)  # nn has said why
    return result.stdout


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("folder", type=Path, help="for the pictures and the run")
    parser.add_argument("--source", type=Path, default=Path("/usr/share/datasets/fashion-mnist"))
    parser.add_argument("--nn", type=Path, default=ROOT / "nn")
    parser.add_argument("--cfg", type=Path, default=ROOT / "cfg/fashion.cfg")
    arguments, training_options = parser.parse_known_args()
    if not arguments.source.is_dir():
        sys.exit(f"{arguments.source} is missing; install dataset-fashion-mnist, or give --source")

    nn, cfg, folder = arguments.nn.resolve(), arguments.cfg.resolve(), arguments.folder
    data = lay_out(arguments.source, folder).name
    run_in(folder, nn, "train", data, cfg, "--out", "run", *training_options)
    # Not the best weights: the test set chose those.
    weights = f"run/{cfg.stem}_final.weights"
    result = json.loads(run_in(folder, nn, "eval", data, cfg, weights, "--format", "json"))
    print(f"top-1 {result['top1']:.2%}, top-5 {result['top5']:.2%} of {result['pictures']}")
    if result["top1"] < TARGET:
        sys.exit(f"that is under {TARGET:.0%}")


if __name__ == "__main__":
    main()
