#!/usr/bin/env python3
"""Time nn on the CPU beside OpenVINO, at batch 1, and print a Markdown table.

A MODEL is an ONNX file, or a cfg that nn exports with seeded weights. The two take turns. OpenVINO's
graph ends with box decoding. nn's network leaves that out, and its end-to-end time adds that,
resizing and NMS. With --precision bf16 or int8, nn's time in fp32 is given too, and OpenVINO chooses
its own precision, which is bf16 on a processor that has it.
"""

import argparse
import json
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import openvino

# Short turns, since a shared machine's speed changes from second to second.
ROUNDS, TURN_SECONDS = 21, 0.25


def run_nn(options: argparse.Namespace, *arguments: object) -> bytes:
    command = [options.nn, *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True).stdout


def compile_peer(model: Path, options: argparse.Namespace) -> Any:
    core = openvino.Core()
    with tempfile.TemporaryDirectory() as folder:
        exported = model if model.suffix == ".onnx" else Path(folder, "network.onnx")
        if exported != model:
            run_nn(options, "export", model, "--onnx", exported)
        graph = core.read_model(exported)
        graph.reshape([1, *graph.input().partial_shape[1:].to_shape()])
        settings = {"INFERENCE_NUM_THREADS": options.threads, "ENABLE_HYPER_THREADING": True}
        if options.precision == "fp32":
            settings["INFERENCE_PRECISION_HINT"] = "f32"
        return core.compile_model(graph, "CPU", settings)


def peer_median_ms(compiled: Any) -> float:
    request = compiled.create_infer_request()
    pixels = np.random.default_rng(0).random(tuple(compiled.input().shape), np.float32)
    samples: list[float] = []
    deadline = time.perf_counter() + TURN_SECONDS
    while len(samples) < 5 or time.perf_counter() < deadline:
        start = time.perf_counter()
        request.infer([pixels], share_inputs=True, share_outputs=True)
        samples.append(1e3 * (time.perf_counter() - start))
    return statistics.median(samples)


def bench(model: Path, precision: str, options: argparse.Namespace) -> Any:
    flags = f"--device cpu --batch 1 --format json --threads {options.threads}".split()
    flags += [f"--precision={precision}", f"--seconds={TURN_SECONDS}"]
    return json.loads(run_nn(options, "bench", model, *flags))


def table_row(model: Path, options: argparse.Namespace) -> str:
    compiled, rounds = compile_peer(model, options), []
    for _ in range(ROUNDS):
        report = bench(model, options.precision, options)
        in_fp32 = report if options.precision == "fp32" else bench(model, "fp32", options)
        times = in_fp32["median_ms"], report["median_ms"], report["end_to_end_ms"]
        rounds.append((*times, peer_median_ms(compiled)))
    fp32, network, whole, peer = np.median(rounds, axis=0)
    cells = [model.stem, *(f"{ms:.1f}" for ms in (network, whole, peer)), f"{peer / network:.2f}"]
    if options.precision != "fp32":
        cells += [f"{fp32:.1f}", f"{fp32 / network:.2f}"]
    return markdown_row(cells)


def markdown_row(cells: list[str]) -> str:
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", metavar="MODEL", type=Path, nargs="+")
    parser.add_argument("--nn", default=str(Path(__file__).resolve().parent.parent / "nn"))
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--precision", choices=["fp32", "bf16", "int8"], default="fp32")
    options = parser.parse_args()
    titles = ["Network", "nn", "nn, end to end", f"OpenVINO {openvino.__version__[:6]}", "Speed-up"]
    if options.precision != "fp32":
        titles += ["nn in fp32", "Speed-up"]
    print(markdown_row(titles))
    print(markdown_row(["---"] * len(titles)))
    for model in options.models:
        print(table_row(model, options), flush=True)


if __name__ == "__main__":
    main()
