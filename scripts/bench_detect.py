#!/usr/bin/env python3
"""Time whole runs of nn detect, from the process's start to its end, and print a Markdown table.

    scripts/bench_detect.py CFGS PICTURES

CFGS is a folder with yolov4-tiny.cfg and yolov4.cfg. A cfg with no weights beside it gets seeded
ones. PICTURES is a folder of JPEGs, which are repeated to make up each count. A cold run has an
empty plan cache, and a warm one has the usual cache.
"""

import argparse
import itertools
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Measurement:
    seconds: float
    peak_mib: float
    objects: float  # in a picture, on average


@dataclass(frozen=True)
class Bench:
    options: argparse.Namespace
    pictures: list[Path]
    scratch: Path

    def model(self, name: str) -> list[Path]:
        cfg = self.options.cfgs / f"{name}.cfg"
        weights = cfg.with_suffix(".weights")
        if not weights.exists():
            weights = self.scratch / weights.name
            subprocess.run([self.options.nn, "export", cfg, "--weights", weights], check=True)
        return [cfg, weights]

    def inputs(self, count: int) -> Path:
        if count == 1:
            return self.pictures[0]
        path = self.scratch / "list.txt"
        with path.open("w") as lines:
            for picture in itertools.islice(itertools.cycle(self.pictures), count):
                print(picture, file=lines)
        return path

    def run(self, model: list[Path], count: int, device: str, cold: bool) -> Measurement:
        results = self.scratch / "results.jsonl"
        command = [self.options.nn, "detect", *model, self.inputs(count), "--device", device]
        command += ["--format", "jsonl", "--out", results]
        cache = {"NN_CACHE": tempfile.mkdtemp(dir=self.scratch)} if cold else {}
        start = time.perf_counter()
        with subprocess.Popen(command, env=os.environ | cache) as process:
            _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        if status != 0:
            sys.exit("nn detect failed")
        with results.open("rb") as records:
            objects = [record.count(b'"class_id":') for record in records]
        if len(objects) != count:
            sys.exit(f"nn detect did not write {count} records")
        if count > 1 and not 1 <= statistics.fmean(objects) <= 100:
            sys.exit(f"{statistics.fmean(objects):.1f} objects a picture is not a realistic load")
        return Measurement(seconds, usage.ru_maxrss / 1024, statistics.fmean(objects))

    def report(
        self, model: list[Path], count: int, device: str, rounds: int, cold: bool = False
    ) -> None:
        runs = [self.run(model, count, device, cold) for _ in range(rounds)]
        seconds = statistics.median(run.seconds for run in runs)
        print(
            f"| {model[0].stem if model else 'built-in'} | {device} | {'cold' if cold else 'warm'} "
            f"| {count:,} | {runs[0].objects:.0f} | {seconds:.2f} | {count / seconds:,.0f} "
            f"| {max(run.peak_mib for run in runs):.0f} |",
            flush=True,
        )


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("cfgs", metavar="CFGS", type=Path)
    parser.add_argument("pictures", metavar="PICTURES", type=Path)
    parser.add_argument("--nn", type=Path, default=Path(__file__).resolve().parent.parent / "nn")
    parser.add_argument("--device", default="gpu")
    parser.add_argument("--count", type=int, default=10_000, help="pictures in the shorter run")
    parser.add_argument("--rounds", type=int, default=3, help="of which the median is taken")
    options = parser.parse_args()
    options.nn = options.nn.resolve()
    return options


def main() -> None:
    options = parse_options()
    pictures = sorted(options.pictures.resolve().rglob("*.jpg"))
    if not pictures:
        sys.exit(f"no .jpg files under {options.pictures}")
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(options, pictures, Path(scratch))
        large, tiny = bench.model("yolov4"), bench.model("yolov4-tiny")
        print("| Model | Device | Cache | Pictures | Objects | Seconds | Pictures/s | Host MiB |")
        print("|---|---|---|---|---|---|---|---|")
        bench.report(large, 1, options.device, rounds=1, cold=True)
        bench.report(large, 1, options.device, options.rounds)
        bench.report(tiny, options.count, options.device, options.rounds)
        bench.report(tiny, 10 * options.count, options.device, rounds=1)
        bench.report([], 1, "cpu", options.rounds)


if __name__ == "__main__":
    main()
