"""No option can make nn replace an input, and harmless command lines can be run again."""

import json
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from faults.makers import (
    cfg,
    coco,
    data_set,
    fixed_model,
    picture,
    refuses,
    started,
    video,
    wait_until,
    write,
)

MODEL = "fixed.cfg fixed.weights"
MODEL_FILES = "fixed.cfg fixed.weights fixed.names"
SET_FILES = "pets.data pets.txt pets.names 0.jpg 0.txt"
KINDS_FILES = "kinds.data kinds.cfg kinds.list pets.names cat/0.jpg"
KINDS = "kinds.data kinds.cfg kinds.weights"

# For each command, operands with which it works, and a file of each kind that it then reads.
COMMANDS = {
    "detect": (
        f"{MODEL} pets.txt cat clip.mp4",
        f"{MODEL_FILES} pets.txt 1.jpg cat/0.jpg clip.mp4",
    ),
    "classify": ("kinds.cfg kinds.weights pets.txt", "kinds.cfg kinds.weights pets.txt 1.jpg"),
    "track": ("found.jsonl", "found.jsonl"),
    "train": ("pets.data pets.cfg pets.weights", f"{SET_FILES} pets.cfg pets.weights"),
    "check": ("pets.data pets.cfg", f"{SET_FILES} pets.cfg"),
    "eval": (f"pets.data {MODEL} --coco coco.json", f"{SET_FILES} {MODEL} coco.json"),
    "anchors": ("pets.data pets.cfg", f"{SET_FILES} pets.cfg"),
    "bench": (f"{MODEL} --seconds 0", MODEL),
    "info": ("fixed.json fixed.weights", "fixed.json fixed.weights"),
    "export": (MODEL, MODEL_FILES),
    "devices": ("", ""),
    "detector test": (f"pets.data {MODEL} pets.txt", f"{SET_FILES} {MODEL}"),
    "detector demo": (f"pets.data {MODEL} clip.mp4", f"pets.data pets.names {MODEL} clip.mp4"),
    "detector train": ("pets.data pets.cfg", f"{SET_FILES} pets.cfg"),
    "detector map": (f"pets.data {MODEL}", f"{SET_FILES} {MODEL}"),
    "detector valid": (f"pets.data {MODEL}", f"pets.txt {MODEL}"),
    "detector calc_anchors": ("pets.data -width 64 -height 64 -num_of_clusters 1", SET_FILES),
    "classifier predict": (f"{KINDS} cat/0.jpg", f"{KINDS_FILES} kinds.weights"),
    "classifier train": ("kinds.data kinds.cfg", KINDS_FILES),
    "classifier valid": (KINDS, f"{KINDS_FILES} kinds.weights"),
    "partial": (f"{MODEL} cut.weights 1", MODEL),
}
YOLO_FILES = "yolo/data.yaml yolo/images/0.jpg yolo/labels/0.txt"
EXPORT_FILES = "export/coco.json export/0.jpg"
RUN_FILES = "run/run.json run/pets_run.cfg run/pets_run.names run/pets_best.weights"
# The same, for the other ways to name a data set or a model.
OTHER_SOURCES = [
    ("detect", "fixed.onnx 0.jpg", "fixed.onnx"),
    ("detect", "--model run 0.jpg", RUN_FILES),
    ("eval", "yolo fixed.onnx", f"{YOLO_FILES} fixed.onnx"),
    ("eval", "export --model run --split all", f"{EXPORT_FILES} {RUN_FILES}"),
    ("check", "yolo", YOLO_FILES),
    ("anchors", "yolo pets.cfg", YOLO_FILES),
    ("train", "yolo pets.cfg --out trial3", YOLO_FILES),
    ("export", "fixed.onnx", "fixed.onnx"),
    ("export", "--model run", RUN_FILES),
]
# What else an option needs in order to write.
COMPANIONS = {"--keep-dir": "--keep 0"}
PATH_VALUES = "FILE", "DIR", "PATH", "INPUT", "START", "NAME"


def listed(nn, *words):
    """The first two columns of a help page's lists. The option table prints them."""
    run = nn.ok(*words, "--help")
    assert not run.stderr, "an option whose value is a path must set .path"
    page = run.stdout.partition("Examples:")[0]
    return dict(
        re.findall(r"^  (\S+) ?(\S*)", re.split("Commands:|Options:", page)[1], re.MULTILINE)
    )


def make_inputs(nn):
    data_set()
    fixed_model(0.1, 0.9)
    write("fixed.names", "cat\ndog\n")
    write("coco.json", json.dumps(coco()))
    write("export/coco.json", json.dumps(coco()))
    for name in "cat/0.jpg", "dog/1.jpg", "export/0.jpg", "export/1.jpg":
        picture(name)
    write("kinds.list", "cat/0.jpg\ndog/1.jpg\n")
    write("kinds.data", "train=kinds.list\nvalid=kinds.list\nlabels=pets.names\nbackup=trial2\n")
    layers = "[connected]\noutput=2\n[softmax]\n"
    write("kinds.cfg", f"[net]\nwidth=4\nheight=4\nchannels=3\nmax_batches=1\n{layers}")
    write("found.jsonl", '{"file":"v.mp4","frame":0,"time":0,"width":9,"height":9,"objects":[]}\n')
    video("clip.mp4")
    nn.ok("export", "fixed.cfg", "--json", "fixed.json")
    for stem in "pets", "kinds":
        nn.ok("export", f"{stem}.cfg", "--weights", f"{stem}.weights")


def test_the_walk_knows_every_command(nn):
    commands = set()
    for name in listed(nn):
        is_group = name in ("detector", "classifier")
        commands |= {f"{name} {inner}" for inner in listed(nn, name)} if is_group else {name}
    assert commands == COMMANDS.keys()


@pytest.mark.parametrize("command", COMMANDS)
def test_no_option_changes_an_input(nn, command):
    make_inputs(nn)
    walk_options(nn, command, *(text.split() for text in COMMANDS[command]))


@pytest.mark.parametrize("command, operands, inputs", OTHER_SOURCES)
def test_no_option_changes_an_export_an_onnx_file_or_a_run(nn, command, operands, inputs):
    make_inputs(nn)
    write("yolo/data.yaml", "train: images\nval: images\nnames: [cat, dog]\n")
    for i in range(8):
        picture(f"yolo/images/{i}.jpg")
        write(f"yolo/labels/{i}.txt", f"{i % 2} 0.5 0.5 0.{i + 1} 0.5\n")
    nn.ok("export", *MODEL.split(), "--onnx", "fixed.onnx")
    nn.ok("train", "pets.data", "pets.cfg", "--out", "run")
    walk_options(nn, command, operands.split(), inputs.split())


def walk_options(nn, command, operands, inputs):
    """Each option that takes a path is aimed at each input: by name, and through both links."""
    line = *command.split(), *operands
    if command != "export":
        nn.ok(*line)
    before = {path: Path(path).read_bytes() for path in inputs}
    targets = list(inputs)
    for number, path in enumerate(inputs):
        os.symlink(path, f"soft{number}.json")
        os.link(path, f"hard{number}.json")
        targets += f"soft{number}.json", f"hard{number}.json"
    for option, value in listed(nn, *command.split()).items():
        for target in targets if value in PATH_VALUES else inputs[: value not in ("", "N")]:
            run = nn(*line, option, target, *COMPANIONS.get(option, "").split())
            for path, content in before.items():
                assert Path(path).read_bytes() == content, f"{option} {target}: {run.stderr}"


@pytest.mark.parametrize(
    "line",
    [
        f"detect {MODEL} pets.txt clip.mp4 --draw out --crops out --format coco --out found.json",
        f"detect {MODEL} pets.txt --out found.txt --keep 0 --keep-dir out",
        f"detect {MODEL} pets.txt --format yolo --out labels",
        f"eval pets.data {MODEL} --out scores.txt",
        f"eval pets.data {MODEL} --format json --out scores.json",
        f"eval pets.data {MODEL} --out charts",
        "check pets.data --format json --out faults.json",
        "check pets.data --out faults.txt",
        "check export --format json --out export/faults.json",
        f"eval export {MODEL} --format json --out export/scores.json",
        "anchors pets.data pets.cfg --out anchors.txt",
        "info pets.cfg --format json --out info.json",
        "bench pets.cfg --seconds 0 --trace trace.json --out times.txt",
        "track found.jsonl --format mot --out tracks.txt",
        "export pets.cfg --cfg new.cfg",
        "export pets.cfg --json new.json",
        f"export {MODEL} --onnx new.onnx",
        f"export {MODEL} --weights new.weights",
        f"partial {MODEL} cut.weights 1",
        "train pets.data pets.cfg --trace trace.json",
        "train kinds.data kinds.cfg --resume",
        f"detector test pets.data {MODEL} pets.txt -out found.json -save_labels",
        f"detector demo pets.data {MODEL} clip.mp4 -out_filename out.mp4 -prefix frame",
        f"detector valid pets.data {MODEL}",
    ],
)
def test_harmless_line_runs_again(nn, line):
    make_inputs(nn)
    for _ in range(2):
        nn.ok(*line.split())


@pytest.mark.parametrize(
    "target, kind",
    [
        ("pets.txt", "a list of pictures"),
        ("0.txt", "a label file"),
        ("coco.json", "a file of annotations"),
        ("fixed.json", "a network"),
        ("pets.conv.1", "its weights"),
        ("pets_last.state", "a checkpoint"),
    ],
)
def test_report_keeps_a_file_of_another_kind_that_is_no_input(nn, target, kind):
    make_inputs(nn)
    shutil.copy("pets.weights", "pets.conv.1")
    write("pets_last.state", "nn-state")
    assert refuses(nn("devices", "--format", "json", "--out", target), kind)


def test_two_options_do_not_write_one_file(nn):
    cfg("pets.cfg")
    assert refuses(nn("bench", "pets.cfg", "--out", "a.json", "--trace", "./a.json"), "both name")


def test_random_weights_replace_only_random_ones(nn):
    data_set()
    nn.ok("train", "pets.data", "pets.cfg")
    trained = "trial1/pets_final.weights"
    nn.ok("partial", "pets.cfg", trained, "backbone", 1)
    for target in trained, "backbone":
        assert refuses(nn("export", "pets.cfg", "--weights", target), "the new ones are random")
    assert refuses(nn("partial", "pets.cfg", "backbone", trained, 1), "are a backbone")
    nn.ok("export", "pets.cfg", "--weights", "backbone", "--overwrite")
    nn.ok("export", "pets.cfg", "--weights", "backbone", "--set", "0.filters=4")
    nn.ok("export", "pets.cfg", trained, "--weights", "backbone")


def test_drawing_keeps_an_input_that_is_not_yet_read(nn):
    """drawn/a.jpg is nn's own picture, and the last of the inputs."""
    for name in "a.jpg", "b.jpg":
        picture(name)
    model = fixed_model(0.9)
    nn.ok("detect", *model, "b.jpg", "--draw", "drawn")
    os.rename("drawn/b.jpg", "drawn/a.jpg")
    os.mkdir("later")
    os.symlink("../drawn/a.jpg", "later/z.jpg")
    inputs = "a.jpg", *["b.jpg"] * 50, "later"
    assert refuses(nn("detect", *model, *inputs, "--draw", "drawn"), "a.jpg is an input")


def test_earlier_weights_are_kept_once(nn):
    data_set()
    train = "train", "pets.data", "pets.cfg"
    nn.ok(*train)
    first = Path("trial1/pets_final.weights").read_bytes()
    nn.ok(*train, "--resume")
    assert not Path("trial1/earlier").exists()
    for _ in range(2):
        nn.ok(*train, "--seed", 2, "--stop-at", 1)
    kept = ["pets_best.1.weights", "pets_final.1.weights", "pets_run.1.cfg"]
    assert sorted(os.listdir("trial1/earlier")) == kept
    assert Path("trial1/earlier/pets_final.1.weights").read_bytes() == first


def test_first_run_in_a_folder_keeps_the_users_log(nn):
    data_set()
    write("notes/log.jsonl", "mine\n")
    nn.ok("detector", "train", "pets.data", "pets.cfg", "--out", "notes")
    assert Path("notes/earlier/log.1.jsonl").read_text() == "mine\n"


def test_two_cfgs_train_in_one_folder_with_a_log_each(nn):
    data_set()
    cfg("other.cfg")
    endless = "train", "pets.data", "pets.cfg", "--set", "net.max_batches=1000000", "--threads", 1
    log = Path("trial1/log.jsonl")
    with started(nn.program, *endless, stderr=subprocess.DEVNULL) as first:
        wait_until(lambda: log.exists() and log.read_text().count("\n") > 4)
        first.send_signal(signal.SIGSTOP)
        assert "log.2.jsonl" in nn.ok("train", "pets.data", "other.cfg").stderr
        assert refuses(nn("devices", "--format", "json", "--out", log), "another run")
    assert log.read_text().count("\n") > 4
    assert Path("trial1/log.2.jsonl").read_text().count("\n") == 4


@pytest.mark.parametrize("results", ["jsonl", "csv", "coco"])
def test_resuming_after_any_line_gives_the_whole_file(nn, results):
    for name in "abc":
        picture(f"{name}.jpg")
    inputs = (f"{name}.jpg" for name in "aabaacb")
    command = "detect", *fixed_model(0.8, 0.9), *inputs, "--format", results, "--out", "out"
    nn.ok(*command)
    lines = Path("out").read_text().splitlines(True)
    for count in range(len(lines) + 1):
        write("out", "".join(lines[:count]))
        nn.ok(*command, "--resume")
        assert Path("out").read_text() == "".join(lines), f"after {count} lines"


def test_resuming_saves_the_crops_that_failed(nn):
    for name in "a.jpg", "b.jpg", "crops/a.0.0.jpg":
        picture(name)
    command = "detect", *fixed_model(0.9), "a.jpg", "b.jpg", "--crops", "crops"
    command += "--format", "csv", "--out", "out", "--resume"
    for _ in range(2):
        assert refuses(nn(*command), "crops/a.0.0.jpg")
    os.remove("crops/a.0.0.jpg")
    nn.ok(*command)
    assert sorted(os.listdir("crops")) == ["a.0.0.jpg", "b.0.0.jpg"]
    assert len(Path("out").read_text().splitlines()) == 3


@pytest.mark.parametrize("pipe", ["fixed.names", "drawn/a.jpg", "labels/a.txt"])
def test_stray_pipe_is_an_error_and_no_hang(nn, pipe):
    picture("a.jpg")
    Path(pipe).parent.mkdir(exist_ok=True)
    os.mkfifo(pipe)
    outputs = "--draw", "drawn", "--format", "yolo", "--out", "labels"
    assert refuses(nn("detect", *fixed_model(0.9), "a.jpg", *outputs, timeout=30), pipe)


def test_pipe_on_the_command_line_is_waited_for(nn):
    cfg("pets.cfg")
    os.mkfifo("pipe")
    with started("sh", "-c", "sleep 1; exec cat pets.cfg > pipe"):
        assert "2 classes" in nn.ok("info", "pipe").stdout
