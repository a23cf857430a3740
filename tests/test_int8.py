"""Calibrating, saving and running int8, as a user would."""

import json
import re
import tarfile
from pathlib import Path

import cv2
import numpy as np
import onnx
import onnxruntime
import pytest
from faults.makers import data_set
from onnx_graphs import write_model
from onnxruntime import quantization
from test_onnx_import import Calibration

INT8 = "--precision=int8", "--device=cpu"

SMALL_CFG = """[net]
width=16
height=16
channels=3
[convolutional]
filters=12
size=3
pad=1
activation=swish
[convolutional]
filters=20
size=3
stride=2
pad=1
batch_normalize=1
activation=leaky
[avgpool]
"""


def ranges_in(cfg):
    return [(float(low), float(high)) for low, high in re.findall("int8_range=(.*),(.*)", cfg)]


def small_model(nn):
    Path("small.cfg").write_text(SMALL_CFG)
    nn.ok("export", "small.cfg", "--weights=small.weights")
    return "small.cfg", "small.weights"


def test_the_builtin_model_finds_its_objects_and_saved_ranges_change_nothing(nn):
    photos = nn.samples[0].parent
    exact = nn.detect(photos, "--device=cpu", "--thresh=0.5")
    calibrated = nn.detect(photos, *INT8, "--calibrate", photos, "--thresh=0.4")
    assert sum(len(record["objects"]) for record in exact) >= 3
    for ours, theirs in zip(calibrated, exact, strict=True):
        assert len(ours["objects"]) >= len(theirs["objects"])
        for found, wanted in zip(ours["objects"], theirs["objects"], strict=False):
            assert found["name"] == wanted["name"] and found["confidence"] != wanted["confidence"]
            assert found["confidence"] == pytest.approx(wanted["confidence"], abs=0.05)
            assert found["box"] == pytest.approx(wanted["box"], abs=16)
    files = "--cfg=q.cfg", "--json=q.json", "--weights=q.weights", "--names=q.names"
    nn.ok("export", "--calibrate", photos, *files)
    for network in "q.cfg", "q.json":
        assert nn.detect(network, "q.weights", photos, *INT8, "--thresh=0.4") == calibrated
    assert nn.detect("q.cfg", "q.weights", photos, "--device=cpu", "--thresh=0.5") == exact


def test_a_real_yolo11_finds_its_objects(nn):
    picture = nn.shared("images/person.png")
    with tarfile.open(nn.shared("data/onnx.tar.xz"), "r|xz") as archive:
        archive.extract(next(m for m in archive if m.name.endswith("yolo11n.onnx")), filter="data")
    detect = next(Path().rglob("yolo11n.onnx")), picture, "--thresh=0.5"
    (exact,) = nn.detect(*detect, "--device=cpu")
    (rounded,) = nn.detect(*detect, *INT8, "--calibrate", nn.samples[0].parent)
    boxes = {found["name"]: pytest.approx(found["box"], abs=8) for found in exact["objects"]}
    assert len(boxes) == 3
    assert {found["name"]: found["box"] for found in rounded["objects"]} == boxes


def test_onnx_runtime_gives_the_int8_results_from_the_qdq_export(nn):
    model = small_model(nn)
    pixels = np.random.default_rng(0).integers(0, 256, (16, 16, 3), np.uint8)
    cv2.imwrite("a.png", pixels[..., ::-1])
    nn.ok("export", *model, "--calibrate=a.png", "--onnx=q.onnx", "--cfg=q.cfg")
    onnx.checker.check_model("q.onnx", full_check=True)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    images = (pixels.transpose(2, 0, 1)[None] / 255).astype("f")
    expected = onnxruntime.InferenceSession("q.onnx", options).run(None, {"images": images})[0]

    def error(precision):
        keep = "--keep=2", "--keep-dir", precision
        nn.ok(
            "classify", "q.cfg", model[1], "a.png", "--device=cpu", "--precision", precision, *keep
        )
        kept = np.load(next(Path(precision).rglob("*.npy")))
        return np.abs(kept.ravel() - expected.ravel()).max()

    assert error("int8") < error("fp32") / 20
    (saved,), (imported,) = (
        ranges_in(nn.ok("export", f, "--cfg=-").stdout) for f in ("q.cfg", "q.onnx")
    )
    assert imported == pytest.approx(saved, abs=(saved[1] - saved[0]) / 500)


@pytest.mark.parametrize("form", [quantization.QuantFormat.QDQ, quantization.QuantFormat.QOperator])
@pytest.mark.parametrize("kind", [quantization.QuantType.QUInt8, quantization.QuantType.QInt8])
def test_a_quantised_files_own_scales_are_its_calibration(nn, form, kind):
    quantization.quantize_static(
        write_model("bins"),
        "q.onnx",
        Calibration(),
        quant_format=form,
        activation_type=kind,
        op_types_to_quantize=["Conv"],
    )
    graph = onnx.load("q.onnx").graph
    constants = {item.name: onnx.numpy_helper.to_array(item) for item in graph.initializer}
    stored = [
        pytest.approx(tuple((end - int(zero)) * float(scale) for end in (limits.min, limits.max)))
        for node in graph.node
        if node.op_type == "QuantizeLinear"
        for scale, zero in [map(constants.get, node.input[1:])]
        for limits in [np.iinfo(zero.dtype)]
    ]
    ranges = ranges_in(nn.ok("export", "q.onnx", "--cfg=-").stdout)
    assert len(ranges) > 3 and all(pair in stored for pair in ranges)
    assert nn.detect("q.onnx", nn.samples[0], *INT8) != nn.detect(
        "q.onnx", nn.samples[0], "--device=cpu"
    )


def test_bench_needs_no_calibration(nn):
    small_model(nn)
    report = nn.ok("bench", "small.cfg", *INT8, "--seconds=0", "--format=json").stdout
    assert json.loads(report)["precision"] == "int8"


def test_training_drops_the_ranges_and_refuses_int8(nn):
    data_set()
    train = "train", "pets.data", "pets.cfg", "--set=0.int8_range=0,1"
    nn.ok(*train)
    assert "int8_range" not in Path("trial1/pets_run.cfg").read_text()
    run = nn(*train, *INT8, "--out=other")
    assert run.returncode == 2 and "does not train in int8" in run.stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("classify MODEL a.png --precision=int8 --device=cpu", "add --calibrate"),
        ("classify MODEL a.png --calibrate=a.png", "add --precision int8"),
        ("classify MODEL a.png --precision=int8 --calibrate=empty", "--calibrate: empty"),
        ("classify MODEL a.png --precision=int8 --calibrate=cut.png", "--calibrate: cut.png"),
        ("classify MODEL - --precision=int8 --calibrate=-", "cannot both be standard input"),
        ("classify MODEL a.png --set=1.int8_range=3,1", "the lowest and then the highest"),
        ("classify MODEL a.png --set=1.int8_range=3", "the lowest and then the highest"),
        ("export MODEL --precision=int8 --onnx=out", "add --calibrate"),
        ("export MODEL --precision=fp16 --onnx=out", "fp32 or int8"),
        ("export MODEL --calibrate=a.png --weights=out", "add --cfg"),
        ("export small.cfg --calibrate=a.png --cfg=out", "needs the weights"),
    ],
)
def test_what_is_missing_is_named(nn, words, message):
    model = " ".join(small_model(nn))
    cv2.imwrite("a.png", np.zeros((4, 4, 3), np.uint8))
    Path("cut.png").write_bytes(Path("a.png").read_bytes()[:20])
    Path("empty").mkdir()
    run = nn(*words.replace("MODEL", model).split())
    assert run.returncode in (1, 2) and message in run.stderr and not Path("out").exists()
