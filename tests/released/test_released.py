"""What the released version stored still opens, and its command lines give what they gave.

An output may gain lines, fields and files. It may not lose or change any.
"""

import json
import math
import re

import pytest
from scene import HERE, command_lines, lay_out, run_line

RECORDED = json.loads((HERE / "recorded.json").read_text())
NUMBER = re.compile(r"-?\d+(?:\.\d+)?(?:e[-+]?\d+)?")
# These depend on the machine, or on how well nn plans its memory.
VARYING_TEXT = re.compile(r"[\d.]+ (milli-seconds|seconds|hours|MiB)|^nn [\d.]+", re.MULTILINE)
VARYING_FIELDS = re.compile(r".*_(ms|mib|second)|hardware")


def numbers_agree(old, new):
    """Within the rounding of another CPU, or one unit of the last digit."""
    if "." not in old + new:
        return old == new
    last_digit = 10.0 ** -len(old.partition(".")[2])
    return math.isclose(float(old), float(new), rel_tol=1e-3, abs_tol=max(1.01 * last_digit, 1e-4))


def lines_agree(old, new):
    return NUMBER.sub("#", old) == NUMBER.sub("#", new) and all(
        map(numbers_agree, NUMBER.findall(old), NUMBER.findall(new))
    )


def check_json(old, new, place):
    if isinstance(old, dict):
        assert isinstance(new, dict) and old.keys() <= new.keys(), f"{place} has lost a field"
        for key in old:
            if not VARYING_FIELDS.fullmatch(key):
                check_json(old[key], new[key], f"{place}.{key}")
    elif isinstance(old, list):
        assert isinstance(new, list) and len(new) == len(old), f"{place}: {old} is now {new}"
        for index, pair in enumerate(zip(old, new, strict=True)):
            check_json(*pair, f"{place}[{index}]")
    elif isinstance(old, float):
        assert new == pytest.approx(old, rel=1e-3, abs=0.011 if abs(old) > 1 else 1e-3), place
    else:
        assert new == old, place


def as_json(text):
    """One document, or a list of those on each line; else None."""
    for parse in json.loads, lambda lines: [json.loads(line) for line in lines.splitlines()]:
        try:
            return parse(text)
        except ValueError:
            continue
    return None


def check_text(old, new, place):
    if as_json(old) is not None:
        check_json(as_json(old), as_json(new), place)
        return
    new_lines = iter(VARYING_TEXT.sub("?", new).splitlines())
    for line in VARYING_TEXT.sub("?", old).splitlines():
        assert any(lines_agree(line, other) for other in new_lines), f"{place}: {line}\n\n{new}"


@pytest.mark.parametrize("line", command_lines())
def test_command_line_gives_what_it_gave(nn, tmp_path, line):
    lay_out(tmp_path / "scene")
    old = RECORDED[line]
    new, messages = run_line(nn.program, line, tmp_path / "scene")
    assert new["status"] == old["status"], messages
    check_text(old["stdout"], new["stdout"], "standard output")
    assert old["files"].keys() <= new["files"].keys()
    for name, content in old["files"].items():
        if content is not None:
            check_text(content, new["files"][name], name)


def test_stored_weights_open_whole(nn, tmp_path):
    for cfg, weights in ("shapes.json", "run/shapes"), ("kinds.cfg", "kinds_run/kinds"):
        stored = HERE / f"stored/{weights}_last.weights"
        nn.ok("export", HERE / "stored" / cfg, stored, "--weights", stored.name)
        assert (tmp_path / stored.name).read_bytes() == stored.read_bytes()


@pytest.mark.parametrize("stem, run", [("shapes", "run"), ("kinds", "kinds_run")])
def test_resuming_depends_on_the_stored_optimiser(nn, tmp_path, stem, run):
    """Without the .state file the recorded weights are missed, so matching them
    proves it is read."""
    line, final = f"train {stem}.data {stem}.cfg --resume", f"{run}/{stem}_final.weights"
    lay_out(tmp_path / "scene")
    (tmp_path / f"scene/{run}/{stem}_last.state").unlink()
    new = run_line(nn.program, line, tmp_path / "scene")[0]["files"][final]
    with pytest.raises(AssertionError):
        check_text(RECORDED[line]["files"][final], new, final)
