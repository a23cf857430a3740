"""Makes stored/ and recorded.json anew: python3 record.py PROGRAM, with nn built at d334bb9."""

import json
import shutil
import sys
import tempfile
from pathlib import Path

from scene import HERE, command_lines, lay_out, run_line

STORING = {
    "train shapes.data shapes.cfg --stop-at 400 --no-validation": [
        "run/shapes_last.state",
        "run/shapes_last.weights",
    ],
    "train kinds.data kinds.cfg --stop-at 40 --no-validation": [
        "kinds_run/kinds_last.state",
        "kinds_run/kinds_last.weights",
    ],
    "export shapes.cfg --json shapes.json": ["shapes.json"],
    "detect DETECTOR images/0.ppm images/1.ppm --format jsonl --out stopped.jsonl": [
        "stopped.jsonl"
    ],
}


def record(program, scratch):
    lay_out(scratch / "stored")
    for line, names in STORING.items():
        outcome, messages = run_line(program, line, scratch / "stored")
        assert outcome["status"] == 0, messages
        for name in names:
            (HERE / "stored" / name).parent.mkdir(exist_ok=True)
            shutil.copy(scratch / "stored" / name, HERE / "stored" / name)
    recorded = {}
    for number, line in enumerate(command_lines()):
        lay_out(scratch / str(number))
        recorded[line] = run_line(program, line, scratch / str(number))[0]
    (HERE / "recorded.json").write_text(json.dumps(recorded, indent=1) + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        record(Path(sys.argv[1]).resolve(), Path(folder))
