#!/usr/bin/env python3
"""Time nn on the GPU beside PyTorch, and print Markdown tables.

    scripts/bench_gpu.py FOLDER [FOLDER ...]

The folders are searched for each network's cfg. The peers compile side by side, which takes a few
minutes. Then each has the card to itself, with nn straight after it.
"""

import argparse
import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

SCRIPTS = Path(__file__).resolve().parent
NETWORKS = ["yolov4-tiny", "yolov4", "yolov7", "yolo-fastest-1.1"]
TRAINING_BATCHES = {"yolov4-tiny": 64, "yolov4": 16}


@dataclass(frozen=True)
class Case:
    mode: str
    cfg: Path
    batch: int


class Peer:
    def __init__(self, case: Case, compiled: bool) -> None:
        command = [sys.executable, SCRIPTS / "torch_peer.py", case.mode, case.cfg, case.batch]
        command += ["compile", "--wait"] if compiled else ["--wait"]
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


def find_cfg(name: str, folders: list[Path]) -> Path:
    cfgs = [cfg for folder in folders for cfg in sorted(folder.rglob(f"{name}.cfg"))]
    if not cfgs:
        sys.exit(f"no {name}.cfg under {', '.join(map(str, folders))}")
    return cfgs[0]


def bench_nn(case: Case, options: argparse.Namespace, streams: str = "auto") -> Any:
    command = [options.nn, "bench", case.cfg, "--batch", case.batch, "--streams", streams]
    command += ["--device", "gpu", "--format", "json", "--seconds", options.seconds]
    command += ["--train"] if case.mode == "train" else []
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)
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


def compare(case: Case, peers: list[Peer], options: argparse.Namespace) -> None:
    compiled, *others = (peer.measure() for peer in peers)
    ours, serial = bench_nn(case, options), bench_nn(case, options, "1")
    print_row(
        f"{case.cfg.stem} {ours['input']['width']}",
        case.batch,
        ours["median_ms"],
        compiled["median_ms"],
        round(compiled["median_ms"] / ours["median_ms"], 2),
        f"{ours['peak_mib']:.0f} / {compiled['peak_mib']:.0f}",
        serial["median_ms"],
        f"{others[0]['median_ms']:.4g} in {others[0]['peak_mib']:.0f} MiB"
        if others
        else ours["end_to_end_ms"],
    )


def compare_streams(options: argparse.Namespace) -> None:
    case = Case("infer", SCRIPTS.parent / "cfg" / "wide.cfg", 1)
    many, one = bench_nn(case, options), bench_nn(case, options, "1")
    print_heading("Streams, in ms", "nn", "nn, one stream", "Speed-up", "Streams")
    speed_up = round(one["median_ms"] / many["median_ms"], 2)
    print_row("wide", case.batch, many["median_ms"], one["median_ms"], speed_up, many["streams"])
    print(f"\n{many['hardware']}")


def list_cases(options: argparse.Namespace) -> list[Case]:
    cfgs = [find_cfg(name, options.folders) for name in options.networks]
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
    parser.add_argument("--networks", nargs="+", default=NETWORKS, help="the cfgs' stems")
    parser.add_argument("--batches", nargs="+", type=int, default=[1, 32], help="for inference")
    parser.add_argument(
        "--modes", nargs="+", choices=["infer", "train"], default=["infer", "train"]
    )
    parser.add_argument("--nn", type=Path, default=SCRIPTS.parent / "nn")
    parser.add_argument("--seconds", type=float, default=1, help="of sampling for each nn figure")
    options = parser.parse_args()
    options.nn = options.nn.resolve()
    return options


def main() -> None:
    options = parse_options()
    peers = {case: [Peer(case, compiled=True)] for case in list_cases(options)}
    for case, own_peers in peers.items():
        if case.mode == "train":
            own_peers.append(Peer(case, compiled=False))
    for own_peers in peers.values():
        for peer in own_peers:
            peer.await_ready()
    columns = ["nn", "PyTorch, compiled", "Speed-up", "MiB, nn / PyTorch", "nn, one stream"]
    tables = {
        "infer": ("Inference, in ms a batch", *columns, "nn, end to end"),
        "train": ("A training step, in ms", *columns, "PyTorch, graph only"),
    }
    for mode in options.modes:
        print_heading(*tables[mode])
        for case, own_peers in peers.items():
            if case.mode == mode:
                compare(case, own_peers, options)
    compare_streams(options)


if __name__ == "__main__":
    main()
