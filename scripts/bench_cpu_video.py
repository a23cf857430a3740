#!/usr/bin/env python3
"""Time nn detect on videos on the CPU, and print a Markdown table.

The limit is what decoding and the network would allow one after the other: ffmpeg decodes the file
and drops the frames, and nn bench times the network. nn's rate counts the whole process. All use
every core that they are given, and take turns.
"""

import argparse
import json
import subprocess
import time
from pathlib import Path

ROUNDS = 5
ROOT = Path(__file__).resolve().parent.parent


def timed(*command: object) -> tuple[float, bytes]:
    start = time.perf_counter()
    output = subprocess.run([*map(str, command)], check=True, capture_output=True).stdout
    return time.perf_counter() - start, output


def rates(video: Path, options: argparse.Namespace) -> tuple[float, float, float, float]:
    """Gives the frames a second of the decoder, the network, both in turn, and nn detect."""
    model = ["--model", options.model] if options.model else []
    flags = "--device=cpu", "--batch=1"
    decoding, _ = timed("ffmpeg", "-nostdin", "-i", video.resolve(), "-an", "-f", "null", "-")
    whole, records = timed(options.nn, "detect", video, "--format=jsonl", *flags, *model)
    _, report = timed(
        options.nn, "bench", "--format=json", *flags, *(model or [ROOT / "cfg/voc.cfg"])
    )
    frames = records.count(b"\n")
    network = frames * json.loads(report)["median_ms"] / 1e3
    return frames / decoding, frames / network, frames / (decoding + network), frames / whole


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("videos", metavar="VIDEO", type=Path, nargs="+")
    parser.add_argument("--model", type=Path, help="a run folder or an ONNX file")
    parser.add_argument("--nn", type=Path, default=ROOT / "nn")
    options = parser.parse_args()
    print("| Video | Decoder | Network | Both in turn | nn | Share |\n|---|---|---|---|---|---|")
    for video in options.videos:
        rounds = [rates(video, options) for _ in range(ROUNDS)]
        median = sorted(rounds, key=lambda row: row[3] / row[2])[ROUNDS // 2]
        cells = " | ".join(f"{rate:,.1f}" for rate in median)
        print(f"| {video.stem} | {cells} | {100 * median[3] / median[2]:.0f} % |", flush=True)


if __name__ == "__main__":
    main()
