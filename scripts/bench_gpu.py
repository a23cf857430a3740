#!/usr/bin/env python3
"""Time nn on the GPU beside PyTorch, and print Markdown tables.

    scripts/bench_gpu.py FOLDER [FOLDER ...]

The folders are searched for each network's cfg or ONNX file. The peer of an ONNX file needs the
`ultralytics` package. The peers compile side by side, which takes a few minutes. Then each has the
card to itself, with nn straight after it.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

SCRIPTS = Path(__file__).resolve().parent
NETWORKS = ["yolov4-tiny", "yolov4", "yolov7", "yolo-fastest-1.1", "yolov8n", "yolo11n", "yolo26n"]
EXTRAS = ["kernels", "int8", "precisions", "streams"]
TRAINING_BATCHES = {"yolov4-tiny": 64, "yolov4": 16, "yolo11n": 16}


@dataclass(frozen=True)
class Case:
    mode: str
    cfg: Path
    batch: int


WIDE = Case("infer", SCRIPTS.parent / "cfg" / "wide.cfg", 1)


@dataclass(frozen=True)
class Comparison:
    case: Case
    name: str
    nn_ms: float
    peer_ms: float


class Peer:
    def __init__(self, case: Case) -> None:
        command = [sys.executable, SCRIPTS / "torch_peer.py", case.mode, case.cfg, case.batch]
        command += ["compile", "--wait"]
        self.process = subprocess.Popen(
            list(map(str, command)), stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )

    def await_ready(self) -> None:
        if not self.process.stdout or self.process.stdout.readline() != "ready\n":
            sys.exit(f"the peer failed: {self.process.args!r}")

    def measure(self) -> Any:
        output, _ = self.process.communicate("\n")
        if self.process.returncode != 0:
            sys.exit(f"the peer failed: {self.process.args!r}")
        return json.loads(output)


def find_model(name: str, folders: list[Path]) -> Path:
    for suffix in "cfg", "onnx":
        for folder in folders:
            for path in sorted(folder.rglob(f"{name}.{suffix}")):
                return path
    sys.exit(f"no {name}.cfg or {name}.onnx under {', '.join(map(str, folders))}")


def bench_nn(case: Case, options: argparse.Namespace, *flags: str, untuned: bool = False) -> Any:
    command = [options.nn, "bench", case.cfg, "--batch", case.batch, *flags]
    command += ["--device", "gpu", "--format", "json", "--seconds", options.seconds]
    command += ["--train"] if case.mode == "train" else []
    command += ["--tune", "none"] if untuned else []
    with tempfile.TemporaryDirectory() as empty_cache, tempfile.TemporaryDirectory() as folder:
        if case.mode == "train" and case.cfg.suffix == ".onnx":
            # Fine-tuning restores the batch norm that an export has folded away.
            command[2] = cfg = Path(folder, "network.cfg")
            subprocess.run([options.nn, "export", case.cfg, "--cfg", cfg], check=True)
            command += ["--set", "convolutional.batch_normalize=1"]
        result = subprocess.run(
            list(map(str, command)),
            env=os.environ | ({"NN_CACHE": empty_cache} if untuned else {}),
            capture_output=True,
            text=True,
            check=False,
        )
    if result.returncode != 0:
        sys.exit(result.stderr)
    return json.loads(result.stdout)


def print_row(*cells: object) -> None:
    texts = (f"{cell:.4g}" if isinstance(cell, float) else str(cell) for cell in cells)
    print(f"| {' | '.join(texts)} |", flush=True)


def print_heading(title: str, *names: str) -> None:
    print(f"\n{title}\n")
    print_row("Network", "Batch", *names)
    print("|---" * (len(names) + 2) + "|")


def with_ratio(milliseconds: float, ratio: float) -> str:
    return f"{milliseconds:.4g} ({ratio:.2f})"


def compare(case: Case, peer: Peer, options: argparse.Namespace) -> Comparison:
    compiled, ours = peer.measure(), bench_nn(case, options)
    name = f"{case.cfg.stem} {ours['input']['width']}"
    print_row(
        name,
        case.batch,
        ours["median_ms"],
        compiled["median_ms"],
        round(compiled["median_ms"] / ours["median_ms"], 2),
        f"{ours['peak_mib']:.0f} / {compiled['peak_mib']:.0f}",
        ours["end_to_end_ms"],
    )
    return Comparison(case, name, ours["median_ms"], compiled["median_ms"])


def compare_kernels(comparisons: list[Comparison], options: argparse.Namespace) -> None:
    print_heading(
        "The kernels of other cards, in ms a batch",
        "portable (speed-up over PyTorch)",
        "own-portable, untuned (times the best)",
    )
    for known in comparisons:
        if known.case.mode != "infer" or known.case.cfg.suffix != ".cfg":
            continue
        portable = bench_nn(known.case, options, "--kernels", "portable")["median_ms"]
        own = bench_nn(known.case, options, "--kernels", "own-portable", untuned=True)["median_ms"]
        print_row(
            known.name,
            known.case.batch,
            with_ratio(portable, known.peer_ms / portable),
            with_ratio(own, own / known.nn_ms),
        )


def compare_int8(comparisons: list[Comparison], options: argparse.Namespace) -> None:
    print_heading("int8, in ms a batch", "int8", "Speed-up over fp16")
    for known in comparisons:
        if known.case.mode == "infer" and known.case.batch == max(options.batches):
            time = bench_nn(known.case, options, "--precision", "int8")["median_ms"]
            print_row(known.name, known.case.batch, time, round(known.nn_ms / time, 2))


def compare_precisions(comparisons: list[Comparison], options: argparse.Namespace) -> None:
    """For the first network that trains."""
    precisions = "fp16", "tf32", "fp32"
    print_heading("A training step, in ms (times that in bf16)", *precisions)
    known = next(known for known in comparisons if known.case.mode == "train")
    times = [bench_nn(known.case, options, "--precision", p)["median_ms"] for p in precisions]
    print_row(known.name, known.case.batch, *(with_ratio(t, t / known.nn_ms) for t in times))


def compare_builds(comparisons: list[Comparison], options: argparse.Namespace) -> None:
    print_heading(f"Beside {options.baseline}, in ms", "nn", "The baseline", "nn's share")
    older = argparse.Namespace(**vars(options) | {"nn": options.baseline.resolve()})
    rows = [(known.case, known.nn_ms) for known in comparisons if known.case.cfg.suffix == ".cfg"]
    for case, ours in [*rows, (WIDE, bench_nn(WIDE, options)["median_ms"])]:
        theirs = bench_nn(case, older)["median_ms"]
        print_row(
            f"{case.cfg.stem}, {case.mode}", case.batch, ours, theirs, round(ours / theirs, 3)
        )


def compare_streams(options: argparse.Namespace) -> None:
    many, one = bench_nn(WIDE, options), bench_nn(WIDE, options, "--streams", "1")
    print_heading("Streams, in ms", "nn", "nn, one stream", "Speed-up", "Streams")
    speed_up = round(one["median_ms"] / many["median_ms"], 2)
    print_row("wide", WIDE.batch, many["median_ms"], one["median_ms"], speed_up, many["streams"])
    print(f"\n{many['hardware']}")


def list_cases(options: argparse.Namespace) -> list[Case]:
    cfgs = [find_model(name, options.folders) for name in options.networks]
    cases = [Case("infer", cfg, batch) for cfg in cfgs for batch in options.batches]
    cases += [
        Case("train", c, TRAINING_BATCHES[c.stem]) for c in cfgs if c.stem in TRAINING_BATCHES
    ]
    return [case for case in cases if case.mode in options.modes]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folders", metavar="FOLDER", type=Path, nargs="+")
    parser.add_argument("--networks", nargs="+", default=NETWORKS, help="the files' stems")
    parser.add_argument("--batches", nargs="+", type=int, default=[1, 32], help="for inference")
    parser.add_argument(
        "--modes", nargs="+", choices=["infer", "train"], default=["infer", "train"]
    )
    parser.add_argument(
        "--extras", nargs="*", choices=EXTRAS, default=EXTRAS, help="further tables"
    )
    parser.add_argument("--nn", type=Path, default=SCRIPTS.parent / "nn")
    parser.add_argument("--baseline", type=Path, help="another build of nn, to time the cfgs with")
    parser.add_argument("--seconds", type=float, default=1, help="of sampling for each nn figure")
    options = parser.parse_args()
    options.nn = options.nn.resolve()
    return options


def main() -> None:
    options = parse_options()
    peers = {case: Peer(case) for case in list_cases(options)}
    for peer in peers.values():
        peer.await_ready()
    columns = ["nn", "PyTorch, compiled", "Speed-up", "MiB, nn / PyTorch", "nn, end to end"]
    titles = {"infer": "Inference, in ms a batch", "train": "A training step, in ms"}
    comparisons = []
    for mode in options.modes:
        print_heading(titles[mode], *columns)
        comparisons += [compare(c, peer, options) for c, peer in peers.items() if c.mode == mode]
    if options.baseline:
        compare_builds(comparisons, options)
    if "int8" in options.extras and "infer" in options.modes:
        compare_int8(comparisons, options)
    if "precisions" in options.extras and any(case.mode == "train" for case in peers):
        compare_precisions(comparisons, options)
    if "kernels" in options.extras and "infer" in options.modes:
        compare_kernels(comparisons, options)
    if "streams" in options.extras:
        compare_streams(options)


if __name__ == "__main__":
    main()
