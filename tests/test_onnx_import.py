"""Imported models give what ONNX Runtime gives."""

import json
import tarfile
from pathlib import Path

import cv2
import onnx
import pytest
from conftest import Nn
from onnx_graphs import MODELS, SIDE, Graph, classifier, write_model, yolov8
from onnxruntime import quantization

# isort: split
from check_onnx_import import compare

REAL_FILES = [
    "yolov8n",
    "yolov8n-int8",
    "yolo11n",
    "yolo26n",
    "yolo11n-pose",
    "yolov8n-seg",
    "yolov5n-fp16",
    "yolox-nano",
]


@pytest.fixture(params=["cpu", "gpu"])
def device(request, nn):
    if request.param == "gpu" and "gpu:0" not in nn.ok("devices").stdout:
        pytest.skip("it needs a GPU")
    return request.param


def assert_agrees(nn, path, device="cpu", pictures=None):
    agreement = compare(nn.program, path, pictures or nn.samples[:1], device, "fp32")
    assert agreement.holds(), str(agreement)


@pytest.mark.parametrize("name", MODELS)
def test_family(nn, device, name):
    assert_agrees(nn, write_model(name), device)


def test_real_files(nn, device):
    picture = nn.shared("images/person.png")
    with tarfile.open(nn.shared("data/onnx.tar.xz"), "r|xz") as archive:
        archive.extractall(filter="data")
    for name in REAL_FILES:
        assert_agrees(nn, next(Path().rglob(f"{name}.onnx")), device, [picture])


class Calibration(quantization.CalibrationDataReader):
    def __init__(self):
        pictures = [cv2.resize(cv2.imread(str(path)), (SIDE, SIDE)) for path in Nn.samples]
        self.batches = (
            {"images": (p.transpose(2, 0, 1)[None] / 255).astype("f")} for p in pictures
        )

    def get_next(self):
        return next(self.batches, None)


def test_dynamic_quantisation(nn):
    quantization.quantize_dynamic(
        write_model("yolo11 attention"), "q.onnx", op_types_to_quantize=["Conv"]
    )
    assert_agrees(nn, Path("q.onnx"))


def test_qdq(nn):
    quantization.quantize_static(
        write_model("bins"),
        "q.onnx",
        Calibration(),
        op_types_to_quantize=["Conv"],
        per_channel=True,
    )
    assert_agrees(nn, Path("q.onnx"))


@pytest.mark.parametrize("form", [quantization.QuantFormat.QDQ, quantization.QuantFormat.QOperator])
def test_a_relu_that_the_quantiser_drops_is_restored(nn, form):
    quantization.quantize_static(
        write_model("classifier"),
        "q.onnx",
        Calibration(),
        quant_format=form,
        activation_type=quantization.QuantType.QUInt8,
    )
    assert "Relu" not in [node.op_type for node in onnx.load("q.onnx").graph.node]
    assert nn.ok("export", "q.onnx", "--cfg", "-").stdout.count("activation=relu") == 2
    ours, original = (
        json.loads(nn.ok("classify", path, nn.samples[0], "--format=jsonl").stdout)["classes"][0]
        for path in ("q.onnx", "model.onnx")
    )
    assert ours["class_id"] == original["class_id"]
    assert ours["confidence"] == pytest.approx(original["confidence"], abs=0.02)


def test_external_data(nn):
    Path("models").mkdir()
    onnx.save(
        onnx.load(write_model("bins")),
        "models/a.onnx",
        save_as_external_data=True,
        location="a.data",
    )
    assert Path("models/a.data").stat().st_size > Path("models/a.onnx").stat().st_size
    assert nn.detect("models/a.onnx", nn.samples[0]) == nn.detect("model.onnx", nn.samples[0])


def test_a_dynamic_input_takes_the_stored_size_and_set_changes_it(nn):
    g = Graph(shape=("n", 3, "height", "width"))
    g.save(*classifier(g)[0], imgsz=[32, 48])
    assert "width=48\nheight=32\n" in nn.ok("export", "model.onnx", "--cfg", "-").stdout
    write_model("bins")
    wider = nn.detect(
        "model.onnx", nn.samples[0], "--set", "net.width=128", "--set", "net.height=128"
    )
    assert len(wider[0]["objects"]) > len(nn.detect("model.onnx", nn.samples[0])[0]["objects"])


def test_nodes_may_stand_in_any_order(nn):
    g = Graph()
    outputs, metadata = yolov8(g)
    g.nodes.reverse()
    assert_agrees(nn, g.save(*outputs, **metadata))


@pytest.mark.parametrize(
    "spell",
    [
        lambda names: dict(enumerate(names)),
        list,
        lambda names: json.dumps(dict(enumerate(names))),
        lambda names: ascii(dict(reversed(list(enumerate(names))))),
    ],
)
def test_names_come_from_the_metadata(nn, spell):
    names = ['it\'s "x", {y}: z', "caf\xe9 \\ 猫", "\U0001f408"]
    nn.ok("export", write_model("bins", names=spell(names)), "--names", "a.names")
    assert Path("a.names").read_text(encoding="utf-8").splitlines() == names


def test_names_that_are_given_win_and_bad_stored_ones_warn(nn):
    Path("a.names").write_text("x\ny\nz\n")
    objects = nn.detect(write_model("bins"), nn.samples[0], "--names", "a.names")[0]["objects"]
    assert objects and all(item["name"] == "xyz"[item["class_id"]] for item in objects)
    run = nn.ok("export", write_model("bins", names="{0: 'a'"), "--names", "-")
    assert run.stdout == "0\n1\n2\n" and "--names" in run.stderr


def test_a_graph_that_divides_by_255_is_given_bytes(nn):
    g = Graph(shape=(1, 8, 8, 3))
    x = g.Div(g.Transpose("images", perm=[0, 3, 1, 2]), 255.0)
    g.save(g.Flatten(g.GlobalAveragePool(g.conv(x, 3, 4))))
    cfg = nn.ok("export", "model.onnx", "--cfg", "-").stdout
    assert "input_range=255\nstd=255\n" in cfg and "mean" not in cfg
