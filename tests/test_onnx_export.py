"""What nn exports gives the same objects, in nn and in other runtimes."""

import ast
from pathlib import Path

import cv2
import numpy as np
import onnx
import pytest
from onnx_graphs import CELLS, CLASSES, MODELS, SIDE, write_model

# isort: split
from check_onnx_import import Agreement, compare
from onnx_reference import Model


def assert_same_objects(found, expected):
    assert len(found) == len(expected) > 0
    for ours, theirs in zip(found, expected, strict=True):
        assert ours.keys() == theirs.keys() and ours["name"] == theirs["name"]
        assert ours["confidence"] == pytest.approx(theirs["confidence"], abs=1e-4)
        assert ours["box"] == pytest.approx(theirs["box"], abs=0.1)


def objects(nn, *model):
    return nn.detect(*model, nn.samples[2], "--device=cpu")[0]["objects"]


@pytest.mark.parametrize("name", [name for name in MODELS if name != "classifier"])
def test_a_cfg_and_a_second_onnx_file_give_the_same_objects(nn, name):
    expected = objects(nn, write_model(name))
    nn.ok(
        "export",
        "model.onnx",
        "--cfg=m.cfg",
        "--weights=m.weights",
        "--names=m.names",
        "--onnx=m.onnx",
    )
    assert objects(nn, "m.cfg", "m.weights") == expected
    onnx.checker.check_model("m.onnx", full_check=True)
    assert_same_objects(objects(nn, "m.onnx"), expected)


def test_darknets_head_and_resizing_survive_an_export(nn):
    nn.ok("export", "--onnx=m.onnx")
    assert_same_objects(objects(nn, "m.onnx"), objects(nn))


@pytest.mark.parametrize("name", ["yolo12 attention", "keypoints", "masks", "yolov5", "yolox"])
def test_ultralytics_layout(nn, name):
    nn.ok("export", write_model(name), "--onnx=out.onnx", "--layout=ultralytics")
    onnx.checker.check_model("out.onnx", full_check=True)
    original, exported = Model(Path("model.onnx")), Model(Path("out.onnx"))
    assert exported.family == "v8" and exported.input.name == "images"
    assert len(exported.meta["names"]) == CLASSES and exported.meta["imgsz"] == [SIDE, SIDE]
    assert exported.session.get_outputs()[0].shape[2] == CELLS * (3 if name == "yolov5" else 1)
    picture = original.letterbox(cv2.imread(str(nn.samples[0])))
    plain = [
        {"class_id": o["class_id"], "confidence": o["confidence"], "box": o["box"]}
        for o in original.detect(picture)
    ]
    agreement = Agreement(is_half=False)
    agreement.add_objects(exported.detect(picture), plain)
    assert agreement.holds(), str(agreement)
    again = compare(nn.program, Path("out.onnx"), nn.samples[:1], "cpu", "fp32")
    assert again.holds(), str(again)


def test_ultralytics_layout_has_a_batch_without_a_name_or_a_fixed_one(nn):
    """Ultralytics' predict would take a name to mean that any size fits."""
    for options, batch in (([], None), (["--batch=2"], 2)):
        nn.ok("export", write_model("bins"), "--onnx=out.onnx", "--layout=ultralytics", *options)
        session = Model(Path("out.onnx")).session
        assert session.get_outputs()[0].shape == [batch, 4 + CLASSES, CELLS]
        assert len(session.run(None, {"images": np.zeros((2, 3, SIDE, SIDE), "f")})[0]) == 2


def test_opencv_runs_the_ultralytics_layout(nn):
    options = ["--onnx=out.onnx", "--layout=ultralytics", "--batch=1"]
    nn.ok("export", write_model("yolo11 attention"), *options)
    picture = cv2.resize(cv2.imread(str(nn.samples[0])), (SIDE, SIDE))
    network = cv2.dnn.readNetFromONNX("out.onnx")
    network.setInput(cv2.dnn.blobFromImage(picture, 1 / 255))
    expected = Model(Path("model.onnx")).run(picture / 255)[0]
    assert np.abs(network.forward()[0] - expected).max() < 1e-3


def test_names_that_were_meant_as_an_input_are_not_replaced(nn):
    Path("mine.names").write_text("x\ny\nz\n")
    command = ["export", write_model("yolov5"), "--onnx=out.onnx", "--names=mine.names"]
    run = nn(*command)
    assert run.returncode == 2 and "--names is written" in run.stderr
    assert Path("mine.names").read_text() == "x\ny\nz\n" and not Path("out.onnx").exists()
    nn.ok(*command, "--overwrite")
    nn.ok(*command)
    assert Path("mine.names").read_text() == "0\n1\n2\n"


def test_names_stay_text_in_the_metadata(nn):
    names = {0: "it's", 1: 'a\\b "c"', 2: "猫\tx"}
    nn.ok("export", write_model("bins", names=names), "--onnx=out.onnx", "--layout=ultralytics")
    stored = {entry.key: entry.value for entry in onnx.load("out.onnx").metadata_props}
    assert ast.literal_eval(stored["names"]) == names


def test_opencv_reads_an_upsample(nn):
    Path("net.cfg").write_text(
        "[net]\nwidth=8\nheight=8\nchannels=3\n[convolutional]\n[upsample]\n"
    )
    nn.ok("export", "net.cfg", "--onnx=m.onnx")
    resize = next(node for node in onnx.load("m.onnx").graph.node if node.op_type == "Resize")
    assert "mode" in [attribute.name for attribute in resize.attribute]
    network = cv2.dnn.readNetFromONNX("m.onnx")
    network.setInput(cv2.dnn.blobFromImage(cv2.imread(str(nn.samples[0])), size=(8, 8)))
    assert network.forward().shape == (1, 1, 16, 16)
