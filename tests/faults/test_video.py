"""Frames keep their size and shape, and a sound recording is not called damaged."""

import json
import subprocess
from pathlib import Path

import pytest

from .makers import fixed_model, picture, video, write


def sizes(run):
    return [
        (record.get("width"), record.get("height"))
        for record in map(json.loads, run.stdout.splitlines())
    ]


def test_frames_keep_their_size_when_it_changes(nn):
    """After a change of size, records have the new size."""
    video("small.ts", "-c:v", "libx264", "-bf", 0)
    video("large.ts", "-c:v", "libx264", "-bf", 0, "-output_ts_offset", 0.12, size="128x64")
    write("both.ts", Path("small.ts").read_bytes() + Path("large.ts").read_bytes())
    command = "detect", *fixed_model(0.9), "--format", "jsonl"
    apart = sizes(nn.ok(*command, "small.ts", "large.ts"))
    assert apart == [(64, 48)] * 3 + [(128, 64)] * 3
    run = nn(*command, "both.ts")
    assert sizes(run) == apart


def test_piped_jpegs_keep_their_sizes(nn):
    """JPEGs that follow each other on a pipe each get their own size."""
    picture("small.jpg")
    picture("large.jpg", (128, 64))
    small, large = Path("small.jpg").read_bytes(), Path("large.jpg").read_bytes()
    command = "detect", *fixed_model(0.9), "-", "--format", "jsonl"
    assert sizes(nn.ok(*command, stdin=small + small)) == [(64, 48), (64, 48)]
    run = nn(*command, stdin=small + large)
    assert sizes(run) == [(64, 48), (128, 64)]


def shown_proportions(path):
    probe = subprocess.run(
        ["ffprobe", "-v", "error", "-show_streams", "-of", "json", path],
        check=True,
        capture_output=True,
    )
    stream = json.loads(probe.stdout)["streams"][0]
    across, down = map(int, stream.get("sample_aspect_ratio", "1:1").split(":"))
    return stream["width"] / stream["height"] * (across / down or 1)


def test_drawn_video_keeps_its_proportions(nn):
    """A drawn video plays in the shape of its source, also if the pixels are not square."""
    video("square.mp4")
    video("wide.mp4", "-vf", "setsar=4/3")
    nn.ok("detect", *fixed_model(0.9), "square.mp4", "wide.mp4", "--draw", "drawn")
    for name in "square.mp4", "wide.mp4":
        assert shown_proportions(f"drawn/{name}") == pytest.approx(
            shown_proportions(name), rel=0.03
        ), name


def test_recording_may_start_between_key_frames(nn):
    """An MPEG-TS that starts within a group of pictures gives its whole groups, with no error."""
    video("whole.ts", "-c:v", "libx264", "-g", 10, "-bf", 0, "-sc_threshold", 0, frames=30)
    whole = Path("whole.ts").read_bytes()
    frame_starts = [
        at for at in range(0, len(whole), 188) if whole[at + 1 : at + 3] == b"\x41\x00"
    ]  # of PID 256
    write("joined.ts", whole[frame_starts[4] :])
    model = fixed_model(0.9)
    assert len(nn.detect(*model, "whole.ts")) == 30
    records = nn.detect(*model, "joined.ts")
    assert len(records) >= 20 and not any("error" in record for record in records)
