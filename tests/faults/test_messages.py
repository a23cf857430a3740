"""A message is safe to print, names the file and the cause, and gives advice that works."""

import re
from pathlib import Path

import pytest
from PIL import Image

from .makers import (
    cfg,
    data_set,
    ffmpeg,
    fixed_model,
    on_a_terminal,
    picture,
    refuses,
    video,
    write,
)

SETS_THE_TITLE = "\x1b]0;title\x07"


@pytest.mark.parametrize("place", ["file name", "file name in an error", "class name"])
def test_escape_bytes_do_not_reach_the_terminal(nn, place):
    """A name is shown with its control characters made harmless."""
    odd = f"odd{SETS_THE_TITLE}"
    name = "a.jpg" if place == "class name" else f"{odd}.jpg"
    picture(name)
    if place == "file name in an error":
        write(name, "no picture")
    write("fixed.names", odd if place == "class name" else "dog")
    results = ["--format", "jsonl"] if place == "file name in an error" else []
    shown = on_a_terminal(nn, "detect", *fixed_model(0.9), name, *results)
    assert r"odd\x1b]0;title\x07" in shown
    assert "\x1b]" not in shown and "\x07" not in shown


@pytest.mark.parametrize(
    "words",
    [
        ("info", "{}.cfg"),
        ("info", "--{}"),
        ("detector", "{}"),
        ("train", "pets.data", "pets.cfg", "--resume", "--out", "{}"),
        ("train", "pets.data", "pets.cfg", "--out", "{}", "--set", "net.learning_rate=1e30"),
    ],
)
def test_a_line_break_in_a_name_starts_no_line(nn, words):
    data_set()
    run = nn(*(word.format("odd\nforged") for word in words))
    assert r"odd\x0aforged" in run.stderr and "\nforged" not in run.stderr
    assert r"\x0aSee nn" not in run.stderr and r"\x0aThe last" not in run.stderr


def empty(path):
    write(path, b"")


def sound_only(path):
    ffmpeg("-f", "lavfi", "-i", "sine=duration=0.2", path)


def cut_short(path):
    video(path, frames=25)
    write(path, Path(path).read_bytes()[:1500])


def animated(path):
    Image.new("RGB", (64, 48), "red").save(
        path, save_all=True, append_images=[Image.new("RGB", (64, 48), "blue")]
    )


@pytest.mark.parametrize(
    "make, name, cause",
    [
        (empty, "a.mp4", r"empty|\b0 bytes"),
        (sound_only, "a.mp4", r"sound|audio|no (video|picture|frame)"),
        (cut_short, "a.mp4", r"cut|short|truncat|incomplete|finish|damaged|index"),
        (animated, "a.webp", r"animat"),
    ],
    ids=["empty", "sound-only", "cut-short", "animated"],
)
def test_failure_in_ffmpeg_is_given_a_cause(nn, make, name, cause):
    """The error has the file's name and a cause in plain words, not only what ffmpeg printed."""
    make(name)
    run = nn("detect", *fixed_model(0.9), name)
    if make is animated and run.returncode == 0:
        return
    assert refuses(run, name)
    assert re.search(cause, run.stderr, re.IGNORECASE), run.stderr


def test_advice_to_cut_a_backbone_works(nn):
    """An `nn partial` that an error advises works with what the user has: their own cfg, and
    weights for other classes."""
    data_set()
    cfg("five.cfg", classes=5)
    nn.ok("export", "five.cfg", "--weights", "five.weights")
    nn.ok("partial", "five.cfg", "five.weights", "control.weights", 1)
    Path("five.cfg").unlink()
    run = nn("train", "pets.data", "pets.cfg", "five.weights")
    assert refuses(run, "five.weights")
    nn.ok(*re.search(r"nn (partial .*)", run.stderr)[1].split())
    assert Path("backbone.weights").read_bytes() == Path("control.weights").read_bytes()


def test_onnx_model_is_not_taken_for_a_picture(nn):
    """`detect model.onnx a.jpg` gives that model's results, not the built-in one's."""
    nn.ok("export", *fixed_model(0.9), "--onnx", "model.onnx")
    picture("a.jpg")
    [record] = nn.detect("model.onnx", "a.jpg")
    [found] = record["objects"]
    assert (found["confidence"], found["box"]) == (pytest.approx(0.9, abs=1e-3), [16, 12, 32, 24])
