#!/usr/bin/env python3
"""Train from random weights to the end, and print a Markdown table of time, score and rate.

    scripts/bench_training.py bccd/bccd.data bccd/yolov4-tiny-bccd.cfg

Wall time is that of the whole process, with a warm plan cache. The rate is over the run from its
first step on, with the loader, validation and checkpoints. Its peer is nn bench --train.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

COLUMNS = ("Network", "Wall time, s", "Final AP50", "Pictures/s", "In the benchmark", "Share")


def run_nn(nn: Path, *arguments: object) -> subprocess.CompletedProcess[str]:
    result = subprocess.run([nn, *map(str, arguments)], capture_output=True, text=True, check=False)
    sys.stderr.write(result.stderr)
    if result.returncode != 0:
        sys.exit(result.returncode)
    return result


def measure(options: argparse.Namespace, folder: Path) -> tuple[str, ...]:
    bench = ("bench", options.cfg, "--train", "--batch", options.batch, "--format=json")
    step_ms = json.loads(run_nn(options.nn, *bench).stdout)["median_ms"]
    start = time.perf_counter()
    messages = run_nn(options.nn, "train", options.data, options.cfg, "--out", folder).stderr
    wall = time.perf_counter() - start
    last = json.loads((folder / "log.jsonl").read_text().splitlines()[-1])
    rate = last["seen"] / float(re.findall(r"finished .* in ([\d.]+) s", messages)[-1])
    peer = 1000 * options.batch / step_ms
    figures = f"{wall:.1f} {last['ap50']:.3f} {rate:.0f} {peer:.0f} {rate / peer:.0%}"
    return options.cfg.stem, *figures.split()


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("cfg", type=Path)
    parser.add_argument("--batch", type=int, default=64, help="the cfg's mini-batch")
    parser.add_argument("--nn", type=Path, default=Path(__file__).parent.parent / "nn")
    with tempfile.TemporaryDirectory() as folder:
        row = measure(parser.parse_args(), Path(folder))
    for cells in (COLUMNS, ["---"] * len(COLUMNS), row):
        print(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
