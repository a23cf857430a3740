#!/usr/bin/env python3
"""Halve the size of a .weights file that nn trained, to make it the built-in model.

    scripts/pack_weights.py run/voc_final.weights data/voc.fp16

src/cli/builtin.c reads the result.
"""

import argparse
import sys
from pathlib import Path

import numpy as np

WEIGHTS_HEADER_BYTES = 20
PACKED_HEADER = b"nn-fp16\x01"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("weights", type=Path)
    parser.add_argument("packed", type=Path)
    options = parser.parse_args()
    halves = np.fromfile(options.weights, "<f4", offset=WEIGHTS_HEADER_BYTES).astype("<f2")
    if not np.isfinite(halves).all():
        sys.exit(f"{options.weights} has values that half precision cannot hold")
    options.packed.write_bytes(PACKED_HEADER + halves.tobytes())


if __name__ == "__main__":
    main()
