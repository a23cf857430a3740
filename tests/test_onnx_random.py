"""Seeded random graphs: nn's import of each, and its export of that, agree with ONNX Runtime."""

import json
from typing import NamedTuple

import numpy as np
import onnxruntime
import pytest
from onnx_graphs import Graph
from PIL import Image

SIDE = 12


class Tensor(NamedTuple):
    name: str
    channels: int
    side: int


def pick(g, *choices):
    return choices[g.random.integers(len(choices))]


def convolution(g, x, _):
    size, stride, group = pick(g, 1, 2, 3, 5), pick(g, 1, 1, 2), pick(g, 1, 1, x.channels)
    dilation = pick(g, 1, 2) if size % 2 else 1
    filters = group * int(g.random.integers(1, 3 if group > 1 else 9))
    before, after = (size - 1) // 2 * dilation, size // 2 * dilation
    name, padding = x.name, {"pads": [before, before, after, after], "dilations": [dilation] * 2}
    spelling = pick(g, "pads", "auto", "node")
    if spelling == "auto" and dilation == 1:
        padding = {"auto_pad": pick(g, "SAME_UPPER", "SAME_LOWER")}
    if spelling == "node":
        name = g.Pad(name, [0, 0, before, before, 0, 0, after, after])
        del padding["pads"]
    weights = g.normal(
        filters,
        x.channels // group,
        size,
        pick(g, size, size, 1) if "auto_pad" in padding else size,
    )
    name = g.Conv(name, weights, g.normal(filters), strides=[stride] * 2, group=group, **padding)
    return Tensor(name, filters, -(-x.side // stride))


def activation(g, x, _):
    spellings = [
        g.Relu,
        g.silu,
        g.Tanh,
        g.Sigmoid,
        g.Elu,
        lambda a: g.LeakyRelu(a, alpha=0.1),
        lambda a: g.Max(a, g.Mul(a, 0.1)),
        lambda a: g.Where(g.Greater(a, 0.0), a, g.Mul(a, 0.01)),
        lambda a: g.Clip(a, 0.0, 6.0),
        lambda a: g.Div(a, g.Add(g.Exp(g.Neg(a)), 1.0)),
        lambda a: g.Mul(a, g.Tanh(g.Softplus(a))),
        lambda a: g.Mul(a, g.HardSigmoid(a, alpha=1 / 6)),
        lambda a: g.Div(g.Mul(a, g.Clip(g.Add(a, 3.0), 0.0, 6.0)), 6.0),
        lambda a: g.Mul(g.Mul(a, g.Add(g.Erf(g.Div(a, 2**0.5)), 1.0)), 0.5),
    ]
    return x._replace(name=pick(g, *spellings)(x.name))


def scaling(g, x, _):
    def numbers(*shape):
        return g.random.uniform(0.5, 1.5, shape)

    if pick(g, True, False):
        return x._replace(
            name=g.BatchNormalization(x.name, *(numbers(x.channels) for _ in range(4)))
        )
    constant = pick(g, numbers(), numbers(x.channels, 1, 1), -numbers(1, x.channels, 1, 1))
    spelling = pick(g, g.Add, g.Sub, g.Mul, g.Div, lambda a, c: g.Sub(c, a))
    return x._replace(name=spelling(x.name, constant))


def pool(g, x, _):
    size, stride = pick(g, 2, 3), pick(g, 1, 2)
    options = {"kernel_shape": [size] * 2, "strides": [stride] * 2, "pads": [size - 2] * 4}
    if x.side < 3:
        return x
    kind = pick(g, "max", "mean", "mean with padding")
    name = (
        g.MaxPool(x.name, **options)
        if kind == "max"
        else g.AveragePool(x.name, count_include_pad=int(kind != "mean"), **options)
    )
    return Tensor(name, x.channels, (x.side + size - 4) // stride + 1)


def enlargement(g, x, _):
    if x.side > SIDE:
        return x
    sizes = g.Concat(
        g.cut(g.Shape(x.name), 0, 0, 2), g.Mul(g.cut(g.Shape(x.name), 0, 2, 4), 2), axis=0
    )
    spellings = [
        lambda: g.Resize(x.name, np.zeros(0), [1.0, 1.0, 2.0, 2.0]),
        lambda: g.Resize(
            x.name,
            np.zeros(0),
            np.zeros(0),
            sizes,
            coordinate_transformation_mode="asymmetric",
            nearest_mode="floor",
        ),
        lambda: g.ConvTranspose(
            x.name, g.normal(x.channels, x.channels, 4, 4), strides=[2, 2], pads=[1] * 4
        ),
        lambda: g.ConvTranspose(
            x.name, g.normal(x.channels, x.channels, 2, 2), g.normal(x.channels), strides=[2, 2]
        ),
    ]
    return x._replace(name=pick(g, *spellings)(), side=2 * x.side)


def rearrangement(g, x, _):
    if x.channels % 2:
        order = g.random.permutation(x.channels)
        return x._replace(name=g.Gather(x.name, order, axis=1))
    if pick(g, True, False):
        return x._replace(
            name=pick(g, *g.Split(x.name, axis=1, outputs=2)), channels=x.channels // 2
        )
    halves = g.Transpose(g.Reshape(x.name, [0, 2, -1, x.side, x.side]), perm=[0, 2, 1, 3, 4])
    return x._replace(name=g.Reshape(halves, g.Shape(x.name)))


def focus(g, x, _):
    if x.side % 2:
        return x
    blocks = g.SpaceToDepth(g.conv(x.name, x.channels, 2), blocksize=2)
    return Tensor(g.conv(blocks, 8, 4, 3), 4, x.side // 2)


def join(g, x, earlier):
    other = pick(g, *(t for t in earlier if t.side == x.side))
    if other.channels == x.channels and pick(g, True, True, False):
        return x._replace(name=pick(g, g.Add, g.Mul, g.Sum)(other.name, x.name))
    if x.channels + other.channels > 32:
        return x
    return x._replace(
        name=g.Concat(x.name, other.name, axis=1), channels=x.channels + other.channels
    )


def gate(g, x, _):
    if pick(g, True, False):
        factor = g.conv(g.ReduceMean(x.name, axes=[2, 3]), x.channels, x.channels)
    else:
        factor = g.conv(x.name, x.channels, 1, 3)
    return x._replace(name=g.Mul(*g.random.permutation([x.name, g.Sigmoid(factor)]).tolist()))


STEPS = [
    convolution,
    convolution,
    activation,
    activation,
    scaling,
    pool,
    enlargement,
    rearrangement,
    focus,
    join,
    join,
    gate,
]


def run(path, pixels):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    return session.run(None, {"images": (pixels.transpose(2, 0, 1)[None] / 255).astype("f")})[
        0
    ].ravel()


@pytest.mark.parametrize("seed", range(25))
def test_random_graph(nn, seed):
    g = Graph(seed, opset=(11, 13, 17)[seed % 3], shape=(1, 3, SIDE, SIDE))
    tensors = [Tensor("images", 3, SIDE)]
    for _ in range(20):
        tensors.append(pick(g, *STEPS)(g, tensors[-1], tensors))
    last = tensors[-1]
    # An output of one pixel would be a classifier's.
    g.save(g.Resize(last.name, np.zeros(0), [1.0, 1.0, 2.0, 2.0]))
    pixels = g.random.integers(0, 256, (SIDE, SIDE, 3), np.uint8)
    Image.fromarray(pixels).save("a.png")
    expected = run("model.onnx", pixels)
    limit = 1e-4 * (1 + np.abs(expected).max())

    found = np.full(len(expected), np.nan)
    output = nn.ok(
        "classify", "model.onnx", "a.png", f"--top={len(found)}", "--format=jsonl", "--device=cpu"
    ).stdout
    for item in json.loads(output)["classes"]:
        found[item["class_id"]] = item["confidence"]
    assert np.abs(found - expected).max() < limit

    nn.ok("export", "model.onnx", "--onnx", "again.onnx")
    assert np.abs(run("again.onnx", pixels) - expected).max() < limit
