"""nn destroys none of the user's files, and --resume loses no work."""

import json
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from .makers import (
    coco,
    data_set,
    fixed_model,
    nano,
    picture,
    refuses,
    started,
    video,
    wait_until,
    write,
)

TRAIN = "train", "pets.data", "pets.cfg"


def assert_kept(nn, path, *arguments):
    before = Path(path).read_bytes()
    run = nn(*arguments)
    assert Path(path).read_bytes() == before, f"{path} was overwritten"
    assert refuses(run, Path(path).name)


def folder_holds(folder, content):
    return any(path.is_file() and path.read_bytes() == content for path in Path(folder).rglob("*"))


def files_in(path):
    return [json.loads(line)["file"] for line in Path(path).read_text().splitlines()]


def test_export_keeps_trained_weights(nn):
    """`export CFG --weights F` does not put random weights in place of trained ones."""
    shutil.copy(nano(nn, "weights"), "trained.weights")
    nn.ok("export", nano(nn, "cfg"), nano(nn, "weights"), "--weights", "new.weights")
    assert_kept(nn, "trained.weights", "export", nano(nn, "cfg"), "--weights", "trained.weights")


@pytest.mark.parametrize(
    "option, target",
    [("--onnx", "fixed.weights"), ("--json", "pets.names"), ("--cfg", "pets.data")],
)
def test_export_keeps_the_files_of_a_model(nn, option, target):
    """An export does not replace a .weights, .names or .data file with something of
    another kind."""
    data_set()
    fixed_model(0.1, 0.9)
    nn.ok("export", "fixed.cfg", option, "new." + option[2:])
    assert_kept(nn, target, "export", "fixed.cfg", option, target)


@pytest.mark.parametrize("target", ["pets.txt", "instances.json"])
def test_eval_keeps_its_inputs(nn, target):
    """`eval --out` does not replace the list or the annotations that it reads."""
    data_set()
    write("instances.json", json.dumps(coco()))
    command = (
        "eval",
        "pets.data",
        *fixed_model(0.1, 0.9),
        "--coco",
        "instances.json",
        "--format",
        "json",
        "--out",
    )
    nn.ok(*command, "scores.json")
    assert_kept(nn, target, *command, target)


@pytest.mark.parametrize("target", ["pets.cfg", "pets.txt"])
def test_trace_keeps_the_inputs_of_training(nn, target):
    """`train --trace` does not replace the cfg or the list that it trains from."""
    data_set()
    nn.ok(*TRAIN, "--out", "control", "--trace", "trace.json")
    assert_kept(nn, target, *TRAIN, "--trace", target)


@pytest.mark.parametrize("start", ["trial1/pets_best.weights", "trial1/pets_final.weights"])
def test_fine_tuning_keeps_its_starting_weights(nn, start):
    """Fine-tuning into the folder that holds the starting weights keeps a copy of them."""
    data_set()
    nn.ok(*TRAIN)
    before = Path(start).read_bytes()
    nn.ok(*TRAIN, start, "--clear", "--out", "control")
    nn.ok(*TRAIN, start, "--clear", "--out", "trial1")
    assert folder_holds("trial1", before), "the starting weights are gone"


def test_second_run_keeps_the_earlier_best(nn):
    """A new run keeps a copy of an earlier one's _best.weights, and says where."""
    data_set()
    nn.ok(*TRAIN)
    before = Path("trial1/pets_best.weights").read_bytes()
    assert "trial1/earlier/pets_best.1.weights" in nn.ok(*TRAIN, "--seed", 2).stderr
    assert Path("trial1/earlier/pets_best.1.weights").read_bytes() == before


def test_resume_keeps_a_video_that_nn_did_not_make(nn):
    """--resume is no --overwrite: the user's own video in the --draw folder stays."""
    video("clip.mp4")
    video("drawn/clip.mp4", frames=5)
    command = "detect", "clip.mp4", "--draw", "drawn", "--format", "jsonl", "--out"
    assert_kept(nn, "drawn/clip.mp4", *command, "control.jsonl")
    assert_kept(nn, "drawn/clip.mp4", *command, "found.jsonl", "--resume")


def test_resume_keeps_a_foreign_file_of_one_line(nn):
    """--resume refuses a file that nn did not write, also if its only line has no line break."""
    picture("a.jpg")
    write("control.json", json.dumps(coco()) + "\n")
    write("instances.json", json.dumps(coco()))
    for target in "control.json", "instances.json":
        assert_kept(nn, target, "detect", "a.jpg", "--format", "coco", "--resume", "--out", target)


def test_two_detections_do_not_share_one_file(nn):
    """While one nn writes an --out, a second is refused, and no record of the first is lost."""
    for name in "a.jpg", "b.jpg", "c.jpg":
        picture(name)
    out = "--format", "jsonl", "--out", "found.jsonl"
    with started(nn.program, "detect", "-", *out, stdin=subprocess.PIPE, bufsize=0) as first:
        first.stdin.write(b"a.jpg\n")
        wait_until(
            lambda: Path("found.jsonl").exists() and Path("found.jsonl").read_text().endswith("\n")
        )
        second = nn("detect", "b.jpg", *out, "--resume")
        first.communicate(b"c.jpg\n", timeout=60)
    assert first.returncode == 0 and refuses(second, "found.jsonl: another run")
    assert files_in("found.jsonl") == ["a.jpg", "c.jpg"]


def test_two_trainings_do_not_share_one_folder(nn):
    """A job that is submitted twice is refused while the first lives, and resumes once that is
    dead."""
    data_set()
    command = *TRAIN, "--resume", "--set", "net.max_batches=1000000", "--threads", 1
    with started(nn.program, *command) as first:
        wait_until(Path("trial1/first_batch.jpg").exists)
        first.send_signal(signal.SIGSTOP)
        second = nn(*command, "--stop-at", 1000)
    nn.ok(*command, "--stop-at", 1001)
    assert refuses(second, "trial1"), second.stderr


def test_resume_does_not_succeed_with_drawings_missing(nn):
    """After a drawing has failed, --resume makes it."""
    for name in "a.jpg", "b.jpg", "drawn/a.jpg":
        picture(name)
    command = (
        "detect",
        "a.jpg",
        "b.jpg",
        "--draw",
        "drawn",
        "--format",
        "jsonl",
        "--out",
        "found.jsonl",
    )
    assert refuses(nn(*command), "drawn/a.jpg") and Path("drawn/b.jpg").exists()
    Path("drawn/a.jpg").unlink()
    nn.ok(*command, "--resume")
    assert Path("drawn/a.jpg").exists() and files_in("found.jsonl") == ["a.jpg", "b.jpg"]


def test_resume_keeps_the_repeats_of_a_list(nn):
    """A resumed run gives the records of one that never stopped, also if the list
    repeats a path."""
    for name in "a.jpg", "b.jpg", "c.jpg":
        picture(name)
    write("list.txt", "a.jpg\nb.jpg\na.jpg\nc.jpg\n")
    command = "detect", "list.txt", "--format", "jsonl", "--out"
    nn.ok(*command, "whole.jsonl")
    write("resumed.jsonl", "".join(Path("whole.jsonl").read_text().splitlines(True)[:2]))
    nn.ok(*command, "resumed.jsonl", "--resume")
    assert files_in("resumed.jsonl") == files_in("whole.jsonl")
