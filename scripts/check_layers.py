#!/usr/bin/env python3
"""Fails on an include that points up, or along a row of, the table in docs/architecture.md."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

SOURCE_SUFFIXES = {".c", ".h", ".cu", ".cuh"}


def read_rows(architecture: Path) -> dict[str, int]:
    """Each folder's row, from 0 at the top."""
    cells = re.findall(r"^\| (`(?:src/\w+|cuda)`[^|]*)\|", architecture.read_text(), re.MULTILINE)
    return {
        folder: row
        for row, cell in enumerate(cells)
        for folder in re.findall(r"`(?:src/)?(\w+)`", cell)
    }


def folder_of(path: Path) -> str:
    return path.parts[1] if path.parts[0] == "src" else path.parts[0]


def faults_in(path: Path, rows: dict[str, int]) -> Iterator[str]:
    folder = folder_of(path)
    if folder not in rows:
        yield f"{path}: add {folder} to the table in docs/architecture.md"
        return
    # In the order that the compiler searches.
    roots = [path.parent, Path("src"), Path(), Path("cuda")]
    for number, line in enumerate(path.read_text().splitlines(), 1):
        include = re.match(r'\s*#\s*include\s*["<](.+)[">]', line)
        found = [root / include[1] for root in roots if include and (root / include[1]).is_file()]
        if not found:
            continue
        other = folder_of(found[0].resolve().relative_to(Path.cwd()))
        if other != folder and rows.get(other, -1) <= rows[folder]:
            yield f"{path}:{number}: {folder} may include only from the rows below it, not {other}"


def main() -> int:
    rows = read_rows(Path("docs/architecture.md"))
    files = [*Path("src").rglob("*"), *Path("cuda").rglob("*")]
    sources = sorted(path for path in files if path.suffix in SOURCE_SUFFIXES)
    faults = [fault for path in sources for fault in faults_in(path, rows)]
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
