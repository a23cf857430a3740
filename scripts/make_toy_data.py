#!/usr/bin/env python3
"""Generate a toy data set of discs, squares and triangles, to try nn train on.

    scripts/make_toy_data.py toy
    nn train toy/toy.data cfg/toy.cfg

It needs nothing but Python.
"""

import argparse
import math
import random
import struct
import sys
import zlib
from collections.abc import Callable
from pathlib import Path

SIDE = 128
CELL = SIDE // 2  # each shape has a quarter of the picture, so that none hides another
COUNTS = {"train": 400, "valid": 50}

# Each shape's width, from 0 to 1, at a height from 0 (the top) to 1.
SHAPES: dict[str, Callable[[float], float]] = {
    "disc": lambda height: 2 * math.sqrt(height * (1 - height)),
    "square": lambda height: 1,
    "triangle": lambda height: height,
}


def png(rows: list[bytearray]) -> bytes:
    def chunk(body: bytes) -> bytes:
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = struct.pack(">IIBBBBB", SIDE, SIDE, 8, 2, 0, 0, 0)  # 8-bit RGB
    pixels = zlib.compress(b"".join(b"\0" + row for row in rows))
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR" + header) + chunk(b"IDAT" + pixels) + chunk(b"IEND")


def colour(draws: random.Random, least: int, most: int) -> bytes:
    return bytes(draws.randint(least, most) for _ in range(3))


def add_shape(rows: list[bytearray], cell: int, draws: random.Random) -> str:
    """Paint a shape, and return its line for the label file."""
    class_id, width_at = draws.choice(list(enumerate(SHAPES.values())))
    size = draws.randint(CELL // 3, CELL - 2)
    left = cell % 2 * CELL + draws.randint(0, CELL - size)
    top = cell // 2 * CELL + draws.randint(0, CELL - size)
    paint = colour(draws, 110, 255)
    for y in range(size):
        margin = round(size * (1 - width_at((y + 0.5) / size)) / 2)
        rows[top + y][3 * (left + margin) : 3 * (left + size - margin)] = paint * (
            size - 2 * margin
        )
    box = (left + size / 2, top + size / 2, size, size)
    return f"{class_id} {' '.join(f'{value / SIDE:.4f}' for value in box)}\n"


def write_sample(path: Path, draws: random.Random) -> None:
    background = colour(draws, 0, 80)
    rows = [bytearray(background * SIDE) for _ in range(SIDE)]
    labels = [add_shape(rows, cell, draws) for cell in draws.sample(range(4), draws.randint(1, 4))]
    path.write_bytes(png(rows))
    path.with_suffix(".txt").write_text("".join(labels))


def write_data_set(folder: Path) -> Path:
    draws = random.Random(1)
    for part, count in COUNTS.items():
        (folder / part).mkdir(parents=True)
        pictures = [folder / part / f"{index:03}.png" for index in range(count)]
        for picture in pictures:
            write_sample(picture, draws)
        (folder / f"{part}.txt").write_text("".join(f"{picture}\n" for picture in pictures))
    (folder / "toy.names").write_text("".join(f"{name}\n" for name in SHAPES))
    paths = {"train": "train.txt", "valid": "valid.txt", "names": "toy.names", "backup": "run"}
    lines = [f"{key} = {folder / name}\n" for key, name in paths.items()]
    data = folder / "toy.data"
    data.write_text(f"classes = {len(SHAPES)}\n" + "".join(lines))
    return data


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, help="a new or empty folder")
    folder = parser.parse_args().folder
    try:
        if folder.exists() and any(folder.iterdir()):
            sys.exit(f"{folder} is not empty; give a new folder")
        data = write_data_set(folder)
    except OSError as error:
        sys.exit(str(error))
    print(f"Now run: nn train {data} {Path(sys.argv[0]).parent.parent / 'cfg/toy.cfg'}")


if __name__ == "__main__":
    main()
