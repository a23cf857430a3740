"""Small seeded ONNX models, spelled as the exporters of each family spell them."""

import sys
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

sys.path.append(str(Path(__file__).resolve().parent.parent / "scripts"))

SIDE, STRIDES, CLASSES = 64, (8, 16, 32), 3
CELLS = sum((SIDE // stride) ** 2 for stride in STRIDES)


class Graph:
    """`graph.Add(x, 1.0)` adds a node and gives its output. Numbers and lists become constants."""

    def __init__(self, seed=0, opset=17, shape=(1, 3, SIDE, SIDE)):
        self.random = np.random.default_rng(seed)
        self.opset, self.shape = opset, shape
        self.nodes, self.constants = [], []

    def constant(self, value):
        if isinstance(value, str):
            return value
        array = np.asarray(value)
        array = array.astype("f") if array.dtype == np.float64 else array
        self.constants.append(numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return self.constants[-1].name

    def __getattr__(self, operator):
        def add(*inputs, outputs=1, **attributes):
            names = [f"n{len(self.nodes)}.{i}" for i in range(outputs)]
            inputs = [self.constant(x) for x in inputs]
            self.nodes.append(helper.make_node(operator, inputs, names, names[0], **attributes))
            return names[0] if outputs == 1 else names

        return add

    def normal(self, *shape, gain=1.0):
        return self.random.normal(0, gain / np.sqrt(np.prod(shape[1:])), shape)

    def conv(self, x, channels, filters, size=1, stride=1, group=1, bias=0.0, gain=1.5):
        weights = self.normal(filters, channels // group, size, size, gain=gain)
        biases = self.normal(filters, gain=0.2) + bias
        return self.Conv(
            x, weights, biases, strides=[stride] * 2, pads=[size // 2] * 4, group=group
        )

    def silu(self, x):
        return self.Mul(x, self.Sigmoid(x))

    def cut(self, x, axis, first, end, step=1):
        return self.Slice(x, [first], [end], [axis], [step])

    def model(self, *outputs, **metadata):
        graph = helper.make_graph(
            self.nodes,
            "test",
            [helper.make_tensor_value_info("images", TensorProto.FLOAT, self.shape)],
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs],
            self.constants,
        )
        model = helper.make_model(
            graph, opset_imports=[helper.make_opsetid("", self.opset)], ir_version=8
        )
        helper.set_model_props(model, {key: str(value) for key, value in metadata.items()})
        return model

    def save(self, *outputs, path="model.onnx", **metadata):
        onnx.save(self.model(*outputs, **metadata), path)
        return Path(path)


def attention(g, x, side, style):
    """Over 16 channels in two heads, as YOLO11 or YOLO12 has it, or as PyTorch's own function."""
    pixels, areas = side * side, 1 if style == "yolo11" else 2
    if style == "yolo11":
        qkv = g.Reshape(g.conv(x, 16, 32), [1, 2, 16, pixels])
        q, k, v = g.Split(qkv, [4, 4, 8], axis=2, outputs=3)
    else:
        qkv = g.Transpose(g.Reshape(g.conv(x, 16, 48), [1, 48, pixels]), perm=[0, 2, 1])
        qkv = g.Transpose(g.Reshape(qkv, [areas, -1, 2, 24]), perm=[0, 2, 3, 1])
        q, k, v = g.Split(qkv, axis=2, outputs=3)

    def flipped(matrices):
        return g.Transpose(matrices, perm=[0, 1, 3, 2])

    def as_picture(tokens):
        tokens = g.Reshape(g.Transpose(tokens, perm=[0, 3, 1, 2]), [1, side, side, 16])
        return g.Transpose(tokens, perm=[0, 3, 1, 2])

    if style == "pytorch":
        weights = g.Softmax(g.MatMul(g.Mul(flipped(q), 0.7), g.Mul(k, 0.7)), axis=-1)
        attended = flipped(g.MatMul(weights, flipped(v)))
    else:
        scores = g.Mul(g.MatMul(flipped(q), k), 0.5)
        if style == "yolo12":
            powers = g.Exp(g.Sub(scores, g.ReduceMax(scores, axes=[-1])))
            weights = g.Div(powers, g.ReduceSum(powers, [-1]))
        else:
            weights = g.Softmax(scores, axis=-1)
        attended = g.MatMul(v, flipped(weights))
    return g.Add(as_picture(attended), g.conv(as_picture(v), 16, 16, 3, group=16))


def pyramid(g, x="images", channels=3, first_stride=8):
    """A tensor of 16 channels for each stride."""
    levels = [g.silu(g.conv(x, channels, 16, first_stride - 1, first_stride, gain=3))]
    for _ in STRIDES[1:]:
        levels.append(g.silu(g.conv(levels[-1], 16, 16, 3, 2)))
    return levels


def grid():
    """The column, row and stride of each cell, as [3, CELLS]."""
    sides = [(stride, range(SIDE // stride)) for stride in STRIDES]
    return np.array([(x, y, s) for s, side in sides for y in side for x in side], float).T


def joined(g, levels, filters, **options):
    return g.Concat(
        *(g.Reshape(g.conv(x, 16, filters, **options), [1, filters, -1]) for x in levels), axis=2
    )


def distance_corners(g, levels, bin_values, centre):
    bins = len(bin_values)
    distances = joined(g, levels, 4 * bins, bias=1.0, gain=0.3 if bins == 1 else 2)
    if bins > 1:
        weights = g.Transpose(g.Reshape(distances, [1, 4, bins, CELLS]), perm=[0, 2, 1, 3])
        means = g.Conv(g.Softmax(weights, axis=1), np.reshape(bin_values, (1, bins, 1, 1)))
        distances = g.Reshape(means, [1, 4, CELLS])
    centres = grid()[None, :2] + centre
    return g.Sub(centres, g.cut(distances, 1, 0, 2)), g.Add(centres, g.cut(distances, 1, 2, 4))


def best_pairs(g, boxes, scores, count=20):
    _, chosen = g.TopK(g.Flatten(scores), [count], outputs=2)
    confidences = g.Unsqueeze(g.GatherElements(g.Flatten(scores), chosen, axis=1), [2])
    classes = g.Cast(g.Unsqueeze(g.Mod(chosen, CLASSES), [2]), to=TensorProto.FLOAT)
    rows = g.Tile(g.Unsqueeze(g.Div(chosen, CLASSES), [2]), [1, 1, 4])
    return g.Concat(g.GatherElements(boxes, rows, axis=1), confidences, classes, axis=2)


def suppressed(g, boxes, scores, is_agnostic):
    boxes, scores = g.Squeeze(boxes, [0]), g.Squeeze(scores, [0])
    best = g.ReduceMax(scores, axes=[1])
    classes = g.Cast(g.ArgMax(scores, axis=1), to=TensorProto.FLOAT)
    shifted = boxes if is_agnostic else g.Add(boxes, g.Mul(classes, 1000.0))
    kept = g.NonMaxSuppression(
        g.Unsqueeze(shifted, [0]), g.Reshape(best, [1, 1, -1]), [50], [0.6], [0.35]
    )
    return g.Unsqueeze(
        g.Gather(g.Concat(boxes, best, classes, axis=1), g.Gather(kept, 2, axis=1)), [0]
    )


def yolov8(g, bin_values=(0.0, 1.0, 2.0, 3.0), style=None, extra=None, choice=None, centre=0.5):
    """The outputs and the metadata."""
    levels, strides = pyramid(g), grid()[2:]
    if style:
        levels[1] = attention(g, levels[1], 4, style)
    low, high = distance_corners(g, levels, bin_values, centre)
    scores = g.Sigmoid(joined(g, levels, CLASSES, bias=-1.0))
    metadata = {"names": dict(enumerate("abc"))}
    if choice:
        boxes = g.Mul(g.Concat(low, high, axis=1), strides)
        rows = [g.Transpose(x, perm=[0, 2, 1]) for x in (boxes, scores)]
        output = (
            best_pairs(g, *rows) if choice == "top" else suppressed(g, *rows, choice == "agnostic")
        )
        return [output], {**metadata, "end2end": True}
    parts = [
        g.Mul(g.Concat(g.Div(g.Add(low, high), 2.0), g.Sub(high, low), axis=1), strides),
        scores,
    ]
    others = []
    if extra == "keypoints":
        raw = g.Reshape(joined(g, levels, 6), [1, 2, 3, CELLS])
        points = g.Mul(g.Add(g.Mul(g.cut(raw, 2, 0, 2), 2.0), grid()[:2]), strides)
        parts.append(
            g.Reshape(g.Concat(points, g.Sigmoid(g.cut(raw, 2, 2, 3)), axis=2), [1, 6, -1])
        )
        metadata["kpt_shape"] = [2, 3]
    if extra in ("masks", "values"):
        parts.append(joined(g, levels, 4))
    if extra == "masks":
        others = [
            g.silu(g.ConvTranspose(levels[0], g.normal(16, 4, 2, 2), g.normal(4), strides=[2, 2]))
        ]
    return [g.Concat(*parts, axis=1), *others], metadata


def yolov5(g, assigns=False, masks=0):
    """With `assigns` it decodes in place, as before version 6."""
    scales, levels = [], pyramid(g)
    for x, stride in zip(levels, STRIDES, strict=True):
        side, values = SIDE // stride, 5 + CLASSES
        raw = g.Reshape(g.conv(x, 16, 3 * (values + masks), bias=-0.5), [1, 3, -1, side, side])
        raw = g.Transpose(raw, perm=[0, 1, 3, 4, 2])
        x = g.Sigmoid(g.cut(raw, 4, 0, values))
        cells = np.stack(np.meshgrid(range(side), range(side)), 2) - 0.5
        anchors = g.random.integers(5, 40, (3, 1, 1, 2)).astype(float)
        centres = g.Mul(g.Add(g.Mul(g.cut(x, 4, 0, 2), 2.0), cells), float(stride))
        boxes = g.Concat(centres, g.Mul(g.Pow(g.Mul(g.cut(x, 4, 2, 4), 2.0), 2.0), anchors), axis=4)
        if assigns:
            x = g.ScatterND(x, np.moveaxis(np.indices((1, 3, side, side, 4)), 0, -1), boxes)
        else:
            x = g.Concat(boxes, g.cut(x, 4, 4, values), g.cut(raw, 4, values, 99), axis=4)
        scales.append(g.Reshape(x, [1, -1, values + masks]))
    prototypes = [g.conv(levels[0], 16, masks)] if masks else []
    return [g.Concat(*scales, axis=1), *prototypes], {}


def yolox(g, decodes=False):
    phases = [g.cut(g.cut("images", 2, y, SIDE, 2), 3, x, SIDE, 2) for x in (0, 1) for y in (0, 1)]
    stem = g.Conv(g.Concat(*phases, axis=1), g.normal(8, 12, 3, 3, gain=1 / 255), pads=[1] * 4)
    scales = []
    for x in pyramid(g, stem, 8, 4):
        sure = [g.Sigmoid(g.conv(x, 16, filters)) for filters in (1, CLASSES)]
        scales.append(
            g.Reshape(g.Concat(g.conv(x, 16, 4, gain=0.5), *sure, axis=1), [1, 5 + CLASSES, -1])
        )
    x = g.Transpose(g.Concat(*scales, axis=2), perm=[0, 2, 1])
    if decodes:
        cells, strides = grid().T[:, :2], grid().T[:, 2:]
        centres = g.Mul(g.Add(g.cut(x, 2, 0, 2), cells), strides)
        x = g.Concat(centres, g.Mul(g.Exp(g.cut(x, 2, 2, 4)), strides), g.cut(x, 2, 4, 99), axis=2)
    return [x], {}


def classifier(g):
    x = g.Relu(g.conv("images", 3, 8, 3, 2))
    x = g.Flatten(g.GlobalAveragePool(g.Relu(g.Add(x, g.conv(x, 8, 8, 3)))))
    return [g.Gemm(x, g.normal(7, 8, gain=2), g.normal(7), transB=1)], {}


MODELS = {
    "bins": (yolov8, {}),
    "rounded bins": (yolov8, {"bin_values": (0.0, 0.8, 2.2, 3.0)}),
    "yolo11 attention": (yolov8, {"style": "yolo11"}),
    "yolo12 attention": (yolov8, {"style": "yolo12"}),
    "pytorch attention": (yolov8, {"style": "pytorch"}),
    "keypoints": (yolov8, {"extra": "keypoints"}),
    "masks": (yolov8, {"extra": "masks"}),
    "end to end": (yolov8, {"bin_values": (0.0,), "choice": "top"}),
    "nms": (yolov8, {"choice": "nms"}),
    "agnostic nms": (yolov8, {"choice": "agnostic"}),
    "yolov5": (yolov5, {}),
    "yolov5 in place": (yolov5, {"assigns": True}),
    "yolov5 masks": (yolov5, {"masks": 4}),
    "yolox": (yolox, {}),
    "yolox decoded": (yolox, {"decodes": True}),
    "classifier": (classifier, {}),
}


def write_model(name, path="model.onnx", **more):
    family, options = MODELS[name]
    g = Graph()
    outputs, metadata = family(g, **options)
    return g.save(*outputs, path=path, **{**metadata, **more})


class HollowGraph(Graph):
    """Its weights take no room, so a fuzzer's edits fall on the structure."""

    def normal(self, *shape, gain=1.0):
        return self.Expand(gain / 8, list(shape)) if len(shape) > 1 else np.zeros(shape)


def write_fuzz_seeds(folder):
    for index, (family, options) in enumerate(MODELS.values()):
        g = HollowGraph()
        outputs, metadata = family(g, **options)
        g.save(*outputs, path=f"{folder}/seed{index}", **metadata)


if __name__ == "__main__":
    write_fuzz_seeds(sys.argv[1])
