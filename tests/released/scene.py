"""Runs a line of commands.txt among the stored files, and describes what it gave."""

import json
import os
import random
import shutil
import struct
import subprocess
from pathlib import Path

HERE = Path(__file__).resolve().parent
MODELS = {
    "DETECTOR": "shapes.cfg run/shapes_last.weights",
    "CLASSIFIER": "kinds.cfg kinds_run/kinds_last.weights",
}
NAMES = "red", "green"
SIDE = 48
WEIGHTS_HEADER_BYTES = 20
SAMPLED_WEIGHTS = 40


def command_lines():
    lines = (HERE / "commands.txt").read_text().splitlines()
    return [line for line in lines if not line.startswith("#")]


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())


def square_picture(left, top, size, class_id):
    colour = bytes([230, 40, 40] if class_id == 0 else [40, 230, 40])
    pixels = (
        colour if left <= x < left + size and top <= y < top + size else bytes([60 + x, 60 + y, 90])
        for y in range(SIDE)
        for x in range(SIDE)
    )
    return b"P6\n%d %d\n255\n" % (SIDE, SIDE) + b"".join(pixels)


def lay_out(folder):
    """The stored files, and eight pictures of a square as two data sets."""
    shutil.copytree(HERE / "stored", folder)
    draw = random.Random(1).random
    coco = {"images": [], "annotations": []}
    for n in range(8):
        left, top, size = (int(start + 12 * draw()) for start in (4, 4, 14))
        picture = square_picture(left, top, size, n % 2)
        write(folder / f"images/{n}.ppm", picture)
        write(folder / f"kinds/{NAMES[n % 2]}/{n}.ppm", picture)
        box = (value / SIDE for value in (left + size / 2, top + size / 2, size, size))
        write(folder / f"images/{n}.txt", f"{n % 2} {' '.join(f'{v:.6f}' for v in box)}\n")
        coco["images"].append({"id": n, "file_name": f"{n}.ppm", "width": SIDE, "height": SIDE})
        place = {"image_id": n, "category_id": n % 2 + 1, "bbox": [left, top, size, size]}
        coco["annotations"].append({"id": n, "iscrowd": 0, **place})
    coco["categories"] = [{"id": n + 1, "name": name} for n, name in enumerate(NAMES)]
    write(folder / "instances.json", json.dumps(coco))
    write(folder / "shapes.txt", "".join(f"images/{n}.ppm\n" for n in range(8)))
    for stem in "shapes", "kinds":
        write(folder / f"{stem}.names", "red\ngreen\n")
    write(
        folder / "shapes.data",
        "classes=2\ntrain=shapes.txt\nvalid=shapes.txt\nnames=shapes.names\nbackup=run\n",
    )
    write(folder / "kinds.data", "train=kinds\nvalid=kinds\nlabels=kinds.names\nbackup=kinds_run\n")


def describe(path):
    """A file's text, a sample of its weights, or None where only its presence counts."""
    content = path.read_bytes()
    if path.suffix == ".weights" or ".conv." in path.name:
        values = memoryview(content[WEIGHTS_HEADER_BYTES:]).cast("f")
        sample = values[:: max(len(values) // SAMPLED_WEIGHTS, 1)]
        header = " ".join(map(str, struct.unpack_from("<3iq", content)))
        return f"{header} {len(values)}\n" + " ".join(f"{value:.5f}" for value in sample)
    is_text = path.suffix in (".txt", ".json", ".jsonl", ".csv", ".cfg")
    return content.decode() if is_text and path.name != "trace.json" else None


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def run_line(program, line, folder):
    for name, files in MODELS.items():
        line = line.replace(name, files)
    words, _, source = line.partition(" < ")
    before = snapshot(folder)
    run = subprocess.run(
        [program, *words.split()],
        cwd=folder,
        input=(folder / source).read_text() if source else "",
        env={**os.environ, "CUDA_VISIBLE_DEVICES": "", "OMP_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
        timeout=300,
        check=False,
    )
    after = snapshot(folder)
    written = sorted(path for path in after if after[path] != before.get(path))
    files = {str(path.relative_to(folder)): describe(path) for path in written}
    return {"status": run.returncode, "stdout": run.stdout, "files": files}, run.stderr
