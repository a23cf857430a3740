#!/usr/bin/env python3
"""Time nn on the CPU beside OpenCV's DNN module, and print a Markdown table.

    scripts/bench_cpu.py FOLDER [FOLDER ...]

The folders are searched for each network's cfg. A cfg with no weights beside it gets seeded ones,
the same for both sides. The two take turns, so that a busy machine slows both.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np

NETWORKS = ["yolov4-tiny", "yolo-fastest-1.1-xl", "nano-voc"]
WARM_UP_RUNS = 3


@dataclass(frozen=True)
class Model:
    cfg: Path
    weights: Path


def run_nn(nn: Path, *arguments: object) -> str:
    result = subprocess.run([nn, *map(str, arguments)], capture_output=True, text=True, check=False)
    if result.returncode != 0:
        sys.exit(result.stderr)
    return result.stdout


def find_model(name: str, options: argparse.Namespace, scratch: Path) -> Model:
    cfgs = [cfg for folder in options.folders for cfg in sorted(folder.rglob(f"{name}.cfg"))]
    if not cfgs:
        sys.exit(f"no {name}.cfg under {', '.join(map(str, options.folders))}")
    for cfg in cfgs:
        if cfg.with_suffix(".weights").exists():
            return Model(cfg, cfg.with_suffix(".weights"))
    seeded = Model(cfgs[0], scratch / f"{name}.weights")
    run_nn(options.nn, "export", seeded.cfg, "--weights", seeded.weights)
    return seeded


def bench_nn(model: Model, options: argparse.Namespace) -> Any:
    settings = f"--device cpu --format json --threads {options.threads} --seconds {options.seconds}"
    return json.loads(run_nn(options.nn, "bench", model.cfg, model.weights, *settings.split()))


def opencv_median_ms(net: cv2.dnn.Net, shape: list[int], seconds: float) -> float:
    pixels = np.random.default_rng(1).random(shape, dtype=np.float32)
    heads = net.getUnconnectedOutLayersNames()

    def run_ms() -> float:
        net.setInput(pixels)
        start = time.perf_counter()
        net.forward(heads)
        return 1e3 * (time.perf_counter() - start)

    for _ in range(WARM_UP_RUNS):
        run_ms()
    samples, deadline = [run_ms()], time.perf_counter() + seconds
    while time.perf_counter() < deadline:
        samples.append(run_ms())
    return statistics.median(samples)


def table_row(model: Model, options: argparse.Namespace) -> str:
    net = cv2.dnn.readNetFromDarknet(str(model.cfg), str(model.weights))
    reports, peer_times = [], []
    for _ in range(options.rounds):
        reports.append(bench_nn(model, options))
        size = reports[0]["input"]
        shape = [1, size["channels"], size["height"], size["width"]]
        peer_times.append(opencv_median_ms(net, shape, options.seconds))
    network, whole = (
        statistics.median(report[key] for report in reports)
        for key in ("median_ms", "end_to_end_ms")
    )
    peer = statistics.median(peer_times)
    return (
        f"| {model.cfg.stem} {size['width']} | {network:.2f} | {whole:.2f} "
        f"| {peer:.2f} | {peer / network:.2f} |"
    )


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folders", metavar="FOLDER", type=Path, nargs="+")
    parser.add_argument("--networks", nargs="+", default=NETWORKS, help="the cfgs' stems")
    parser.add_argument("--nn", type=Path, default=Path(__file__).resolve().parent.parent / "nn")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=0.5, help="of sampling in each round")
    options = parser.parse_args()
    options.nn = options.nn.resolve()
    return options


def main() -> None:
    options = parse_options()
    if not cv2.getVersionString().startswith("4."):
        sys.exit("only OpenCV 4 reads Darknet models: pip install 'opencv-python-headless<5'")
    cv2.setNumThreads(options.threads)
    with tempfile.TemporaryDirectory() as scratch:
        models = [find_model(name, options, Path(scratch)) for name in options.networks]
        print(f"Milliseconds at batch 1, on {options.threads} threads.\n")
        print(f"| Network | nn | nn, end to end | OpenCV {cv2.getVersionString()} | OpenCV / nn |")
        print("|---|---|---|---|---|")
        for model in models:
            print(table_row(model, options), flush=True)


if __name__ == "__main__":
    main()
