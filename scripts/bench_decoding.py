#!/usr/bin/env python3
"""Time nn detect on video and JPEGs beside the GPU's decoders alone, and print a Markdown table.

    scripts/bench_decoding.py VIDEO PHOTOS [--yolo yolo11n.onnx]

VIDEO is 1080p H.264, of some thousand frames. PHOTOS is a folder of JPEGs, which are scaled to each
size and repeated. nn's rates count the whole process, from the files to JSON Lines; the peers' leave
out their start. The decoders alone are NVDEC with a decoder for each file, and nvJPEG in batches
through torchvision. With --yolo, nn also runs that model beside Ultralytics' batched predict, which
has random weights, and so no objects to handle.

It needs torch, torchvision and OpenCV, and for --yolo, ultralytics.
"""

import argparse
import functools
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import cv2
import nvdec_alone
import torch
import torchvision

BATCH, DISTINCT_PICTURES, PEER_SECONDS = 32, 16, 1.0
# Importing ultralytics sets OMP_NUM_THREADS=1, which nn would obey.
NN_ENVIRONMENT = dict(os.environ)
# Width, height, and how many of them a run takes.
JPEG_ROWS = {"1080p": (1920, 1080, 20_000), "12mp": (4000, 3000, 4_000), "384": (384, 288, 200_000)}
ROWS = ["video", "videos", *JPEG_ROWS]


def nn_rate(nn: Path, arguments: list[Path], results: Path) -> tuple[int, float]:
    """Gives the number of records, and how many that is a second."""
    with results.open("w") as stream:
        start = time.perf_counter()
        command: list[Path | str] = [nn, "detect", *arguments, "--format", "jsonl"]
        subprocess.run(command, stdout=stream, env=NN_ENVIRONMENT, check=True)
        seconds = time.perf_counter() - start
    text = results.read_bytes()
    if b'"class_id"' not in text:
        sys.exit("nn finds no objects; give inputs that have some")
    return text.count(b"\n"), text.count(b"\n") / seconds


def repeated_rate(step: Callable[[], object], pictures: int) -> float:
    step()
    start, steps = time.perf_counter(), 0
    while time.perf_counter() - start < PEER_SECONDS:
        step()
        torch.cuda.synchronize()
        steps += 1
    return steps * pictures / (time.perf_counter() - start)


def nvjpeg_rate(folder: Path) -> float:
    files = [torchvision.io.read_file(str(path)) for path in sorted(folder.glob("0000??.jpg"))]
    return repeated_rate(lambda: torchvision.io.decode_jpeg(files, device="cuda"), len(files))


@functools.cache
def ultralytics_model(name: str) -> Callable[..., object]:
    os.environ.update(YOLO_OFFLINE="1", YOLO_VERBOSE="0", YOLO_AUTOINSTALL="0")
    from ultralytics import YOLO

    return functools.partial(YOLO(f"{name}.yaml").predict, batch=BATCH, half=True, stream=True)


def ultralytics_rate(name: str, source: Path) -> float:
    results = iter(ultralytics_model(name)(str(source)))  # type: ignore[call-overload]
    return repeated_rate(lambda: [next(results) for _ in range(BATCH)], BATCH)


def make_jpegs(folder: Path, photos: list[Path], size: tuple[int, int], count: int) -> Path:
    """The files beyond the first few are links to those."""
    if folder.exists():
        return folder
    folder.mkdir()
    for index in range(count):
        path = folder / f"{index:06}.jpg"
        if index < len(photos):
            picture = cv2.resize(cv2.imread(str(photos[index])), size, None, 0, 0, cv2.INTER_CUBIC)
            cv2.imwrite(str(path), picture, [cv2.IMWRITE_JPEG_QUALITY, 90])
        else:
            path.hardlink_to(folder / f"{index % len(photos):06}.jpg")
    return folder


def measure(options: argparse.Namespace, row: str, scratch: Path) -> None:
    if row in JPEG_ROWS:
        width, height, count = JPEG_ROWS[row]
        photos = sorted(options.photos.rglob("*.jpg"))[:DISTINCT_PICTURES]
        inputs = [make_jpegs(scratch / row, photos, (width, height), count)]
        name, alone = f"{width}×{height} JPEG", nvjpeg_rate(inputs[0])
    else:
        inputs = [options.video] * (8 if row == "videos" else 1)
        name = f"1080p H.264 ×{len(inputs)}"
        alone = nvdec_alone.frames_per_second(options.video, len(inputs))
    results = scratch / "results.jsonl"
    count, rate = nn_rate(options.nn, inputs, results)
    print(f"| {name} | built-in | {count:,} | {rate:,.0f} | decoder | {alone:,.0f} |", flush=True)
    if options.yolo and row in ("video", "1080p"):
        model = options.yolo.stem
        count, rate = nn_rate(options.nn, [options.yolo, *inputs], results)
        peer = ultralytics_rate(model, inputs[0])
        print(f"| {name} | {model} | {count:,} | {rate:,.0f} | Ultralytics | {peer:,.0f} |")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("video", metavar="VIDEO", type=Path)
    parser.add_argument("photos", metavar="PHOTOS", type=Path)
    parser.add_argument("--yolo", type=Path, help="an export named as its architecture is")
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=ROWS)
    parser.add_argument("--nn", type=Path, default=Path(__file__).parent.parent / "nn")
    parser.add_argument("--scratch", type=Path, help="a folder that keeps the JPEGs between runs")
    options = parser.parse_args()
    options.nn = options.nn.resolve()
    print("| Input | Model | Frames | nn, a second | Peer | Peer, a second |")
    print("|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as temporary:
        for row in options.rows:
            measure(options, row, options.scratch or Path(temporary))


if __name__ == "__main__":
    main()
