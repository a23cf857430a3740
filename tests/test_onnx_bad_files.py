"""A model that nn cannot take is refused, with the cause."""

import os
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx_graphs import Graph, attention, write_model, yolov8


def refusal(nn, path="model.onnx", *options):
    run = nn("detect", path, nn.samples[0], "--format=jsonl", *options, timeout=30)
    assert run.returncode == 1 and str(path) in run.stderr and not run.stdout
    return run.stderr


@pytest.mark.parametrize(
    "content, cause",
    [
        (b"", "empty"),
        (b"<!DOCTYPE html>", "not an ONNX model"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (b"PK\x03\x04", "yolo export"),
    ],
)
def test_other_files(nn, content, cause):
    Path("model.onnx").write_bytes(content)
    assert cause in refusal(nn)


def test_a_file_that_is_cut_short(nn):
    whole = write_model("bins").read_bytes()
    for length in (2, 100, len(whole) // 2, len(whole) - 1):
        Path("model.onnx").write_bytes(whole[:length])
        assert "cut short" in refusal(nn)


def test_an_oversized_file(nn):
    os.truncate(write_model("bins"), 3 << 30)
    assert "limit" in refusal(nn)


def test_deep_nesting(nn):
    def field(number, content):
        size, length = len(content), b""
        while size > 127:
            length, size = length + bytes([size & 127 | 128]), size >> 7
        return bytes([number << 3 | 2]) + length + bytes([size]) + content

    graph = b""
    for _ in range(5000):
        graph = field(1, field(5, field(6, graph)))
    Path("model.onnx").write_bytes(b"\x08\x08" + field(7, graph))
    assert "nested too deeply" in refusal(nn)


def cycle(g):
    return g.Relu(g.Add("images", "n1.0"))


def long_chain(g):
    x = "images"
    for _ in range(6000):
        x = g.Identity(x)
    return x


def doubling_constant(g):
    x = g.constant([1])
    for _ in range(80):
        x = g.Max(x, x)
    return g.Reshape("images", x)


def rotated_attention(g):
    x = attention(g, g.conv("images", 3, 16, 1, 16), 4, "yolo11")
    next(node for node in g.nodes if node.op_type == "Softmax").attribute[0].i = -2
    return x


BAD_GRAPHS = {
    'node "n1.0" (LSTM): nn has no such operator': lambda g: g.LSTM(g.Relu("images")),
    "cycle": cycle,
    'nothing defines "lost"': lambda g: g.Relu("lost"),
    "operations in a row": long_chain,
    "take too long": doubling_constant,
    "limit of 2^36": lambda g: g.Expand("images", [1 << 30, 1, 1, 1]),
    "far more weights": lambda g: g.Conv("images", g.Expand(1.0, [9999, 3, 63, 63])),
    "infinite or NaN": lambda g: g.Conv("images", np.full((2, 3, 1, 1), np.nan)),
    "none of nn's activations": lambda g: g.LeakyRelu("images", alpha=0.2),
    "moves pixels": lambda g: g.conv(g.Transpose("images", perm=[0, 1, 3, 2]), 3, 2),
    "repeating each pixel": lambda g: g.Resize("images", "", [1.0, 1.0, 2.0, 2.0], mode="linear"),
    "self-attention": rotated_attention,
    "does not know the head": lambda g: yolov8(g, centre=0.4)[0][0],
    "mask prototypes": lambda g: yolov8(g, extra="values")[0][0],
}


@pytest.mark.parametrize("cause", BAD_GRAPHS)
def test_bad_graph(nn, cause):
    g = Graph()
    g.save(BAD_GRAPHS[cause](g))
    assert cause in refusal(nn)


def test_set_cannot_change_the_weights_shapes(nn):
    assert "no longer fit layer 0" in refusal(nn, write_model("bins"), "--set", "0.filters=8")


def test_external_data_is_read_only_from_the_models_folder(nn):
    Path("models").mkdir()
    onnx.save(
        onnx.load(write_model("bins")),
        "models/a.onnx",
        save_as_external_data=True,
        location="a.data",
    )
    model = onnx.load("models/a.onnx", load_external_data=False)

    def refusal_with(location):
        for tensor in model.graph.initializer:
            for entry in tensor.external_data:
                entry.value = location if entry.key == "location" else entry.value
        Path("models/a.onnx").write_bytes(model.SerializeToString())
        return refusal(nn, "models/a.onnx")

    Path("models/a.data").rename("a.data")
    assert "missing" in refusal_with("a.data")
    Path("models/link").symlink_to("../a.data")
    for location in ("../a.data", str(Path("a.data").resolve()), "link"):
        assert "outside the model's folder" in refusal_with(location)
    Path("models/a.data").write_bytes(Path("a.data").read_bytes()[:-4])
    assert "cut short" in refusal_with("a.data")
