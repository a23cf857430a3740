"""Flags, cfgs and names as people and other tools write them."""

import os
import re
from pathlib import Path

import pytest
from faults.makers import data_set, fixed_model, on_a_terminal, picture, write

FILES = "pets.data fixed.cfg fixed.weights"


@pytest.mark.parametrize(
    "line",
    [
        f"-thresh 0.05 detector -ext_output test {FILES} 0.jpg",
        f"detector -i -1 -threshold 0.05 test {FILES} --extoutput 0.jpg -noshow",
        f"--device cpu -log x detector test --THRESH=0.05 -Ext-Output {FILES} 0.jpg -gpus 0",
        f"detector test {FILES} 0.jpg -nmsthresh 0.45 -thresh 0.05 -ext_output -i 0 -fp32",
    ],
)
def test_darknet_flag_counts_in_any_place_and_spelling(nn, line):
    data_set()
    fixed_model(0.1, 0.9)
    shown = nn.ok(*line.split(), env={**os.environ, "CUDA_VISIBLE_DEVICES": ""}).stdout
    assert "cat: 10%\t(left_x:   16" in shown


def test_cfg_in_capitals_is_the_same_network(nn):
    data_set()
    write(
        "loud.cfg",
        re.sub(r"(?m)^[^=\n]+", lambda key: key[0].upper(), Path("pets.cfg").read_text()),
    )
    run = nn.ok("export", "loud.cfg", "--cfg", "-")
    assert run.stdout == nn.ok("export", "pets.cfg", "--cfg", "-").stdout
    assert run.stderr.count("\n") == 1 and "loud.cfg:1: NET is read as net" in run.stderr


def test_data_file_may_have_capitals(nn):
    data_set()
    write("loud.data", "Classes=2\nTRAIN=pets.txt\nValid=pets.txt\nNames=pets.names\nBackup=run\n")
    assert nn.ok("check", "loud.data").stdout == nn.ok("check", "pets.data").stdout


def test_key_in_darknets_spelling_wins(nn):
    data_set()
    write("both.cfg", Path("pets.cfg").read_text().replace("width=32", "Width=64\nwidth=32"))
    run = nn.ok("info", "both.cfg")
    assert "32x32x3" in run.stdout and "Width" in run.stderr


@pytest.mark.parametrize(
    "line",
    [
        f"detector test {FILES} 0.jpg",
        f"detector map {FILES}",
        f"eval {FILES}",
        "check pets.data",
        "detect fixed.cfg fixed.weights 0.jpg --names pets.names --format csv",
    ],
)
def test_control_characters_are_shown_as_escapes(nn, line):
    data_set()
    fixed_model(0.1, 0.9)
    write("pets.names", "cat\nd\x1b[2J\x9bog\n")
    assert r"d\x1b[2J\x9bog" in on_a_terminal(nn, *line.split())


def test_line_break_in_a_name_makes_no_line_of_text(nn):
    picture("a\nb.jpg")
    assert nn.ok("detect", *fixed_model(0.9), "a\nb.jpg").stdout.startswith(r"a\x0ab.jpg: 1 object")
    assert r"error: c\x0ad.jpg: " in nn("detect", *fixed_model(0.9), "c\nd.jpg").stderr
