"""What an ONNX detector finds in a picture of its own size, by ONNX Runtime on the CPU.

It takes the best class of each box, does per-class NMS at IoU 0.45, and clips boxes last. It reads
YOLOv5, v8 to 12, end-to-end v10 and 26, and YOLOX. A quantised model is dequantised first.
"""

import ast
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from onnx import helper, numpy_helper

Array = NDArray[Any]
Object = dict[str, Any]

THRESHOLD, OVERLAP = 0.25, 0.45


def dequantise(model: onnx.ModelProto) -> None:
    """Keeps the rounding of the weights, and removes that of the activations."""
    graph = model.graph
    stored = {tensor.name: tensor for tensor in graph.initializer}
    nodes, unrounded = [], set()
    for node in graph.node:
        x, y = (node.input or [""])[0], node.output[0]
        if node.op_type == "DynamicQuantizeLinear":
            nodes.append(helper.make_node("Identity", [x], [y]))
            graph.initializer.append(numpy_helper.from_array(np.array(1, "f"), node.output[1]))
        elif node.op_type == "ConvInteger":
            weights, zero = (numpy_helper.to_array(stored[node.input[i]]) for i in (1, 3))
            real = weights.astype("f") - zero.astype("f").reshape(-1, 1, 1, 1)
            graph.initializer.append(numpy_helper.from_array(real, f"{y}.weights"))
            nodes.append(helper.make_node("Conv", [x, f"{y}.weights"], [y]))
            nodes[-1].attribute.extend(node.attribute)
        elif node.op_type == "QuantizeLinear" or (
            node.op_type == "DequantizeLinear" and x in unrounded
        ):
            nodes.append(helper.make_node("Identity", [x], [y]))
            unrounded.add(y)
        else:
            nodes.append(node)
    del graph.node[:], graph.value_info[:]
    graph.node.extend(nodes)


def iou(a: Array, b: Array) -> float:
    common = np.prod(np.maximum(np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2]), 0))
    return float(common / (np.prod(a[2:] - a[:2]) + np.prod(b[2:] - b[:2]) - common + 1e-9))


class Model:
    def __init__(self, path: Path) -> None:
        model = onnx.load(path)
        dequantise(model)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 3
        options.add_session_config_entry("session.disable_quant_qdq", "1")
        self.session = onnxruntime.InferenceSession(
            model.SerializeToString(), options, providers=["CPUExecutionProvider"]
        )
        keys = ("names", "imgsz", "kpt_shape", "end2end")
        self.meta = {
            p.key: ast.literal_eval(p.value) for p in model.metadata_props if p.key in keys
        }
        self.input = self.session.get_inputs()[0]
        self.is_half = "float16" in self.input.type
        size = self.input.shape[2:]
        self.height, self.width = (
            size if all(isinstance(n, int) for n in size) else self.meta.get("imgsz", (640, 640))
        )
        self.family = self.find_family(self.session.get_outputs()[0].shape)

    def find_family(self, shape: list[Any]) -> str:
        if not all(isinstance(n, int) for n in shape[1:]):
            shape = [1, *self.run(np.zeros((self.height, self.width, 3)))[0].shape]
        if len(shape) == 2:
            return "classifier"
        cells = sum((self.height // s) * (self.width // s) for s in (8, 16, 32))
        if shape[2] > shape[1] and not self.meta.get("end2end"):
            return "v8"
        return "yolox" if shape[1] == cells else "v5" if shape[1] >= 3 * cells else "end2end"

    def run(self, image: Array) -> list[Array]:
        batch = self.input.shape[0] if isinstance(self.input.shape[0], int) else 1
        images = np.stack([image.transpose(2, 0, 1)] * batch).astype("e" if self.is_half else "f")
        return [out[0].astype("f") for out in self.session.run(None, {self.input.name: images})]

    def letterbox(self, bgr: Array) -> Array:
        scale = min(self.height / bgr.shape[0], self.width / bgr.shape[1])
        height, width = (round(side * scale) for side in bgr.shape[:2])
        top, left = (self.height - height) // 2, (self.width - width) // 2
        canvas = np.full((self.height, self.width, 3), 114, np.uint8)
        canvas[top : top + height, left : left + width] = cv2.resize(bgr, (width, height))
        return canvas

    def classify(self, bgr: Array) -> Array:
        image = bgr[..., ::-1] / 255
        if "imgsz" in self.meta:
            return self.run(image)[0]
        logits = self.run((image - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225])[0]
        powers: Array = np.exp(logits - logits.max())
        return np.asarray(powers / powers.sum())

    def decode(self, outputs: list[Array]) -> tuple[Array, Array, Array, Array]:
        """Corners, confidences, classes, and the further columns."""
        out = outputs[0]
        if self.family == "end2end":
            return out[:, :4], out[:, 4], out[:, 5].astype(int), out[:, 6:]
        out, first = (out.T, 4) if self.family == "v8" else (out, 5)
        if self.family == "yolox" and out[:, :2].max() < 32:  # its exporter leaves the grid out
            grid = np.array(
                [
                    (x, y, s)
                    for s in (8, 16, 32)
                    for y in range(self.height // s)
                    for x in range(self.width // s)
                ]
            )
            out[:, :2], out[:, 2:4] = (
                (out[:, :2] + grid[:, :2]) * grid[:, 2:],
                np.exp(out[:, 2:4]) * grid[:, 2:],
            )
        masks = outputs[1].shape[0] if len(outputs) == 2 and outputs[1].ndim == 3 else 0
        count = len(self.meta["names"]) if "names" in self.meta else out.shape[1] - first - masks
        scores = out[:, first : first + count] * (out[:, 4:5] if first == 5 else 1)
        corners = np.hstack([out[:, :2] - out[:, 2:4] / 2, out[:, :2] + out[:, 2:4] / 2])
        return corners, scores.max(1), scores.argmax(1), out[:, first + count :]

    def mask(self, coefficients: Array, prototypes: Array, corners: Array) -> Array:
        logits = cv2.resize(np.tensordot(coefficients, prototypes, 1), (self.width, self.height))
        y, x = np.mgrid[: self.height, : self.width]
        inside = (x >= corners[0]) & (y >= corners[1]) & (x < corners[2]) & (y < corners[3])
        return np.asarray((logits > 0) & inside)

    def detect(self, bgr: Array) -> list[Object]:
        outputs = self.run(bgr if self.family == "yolox" else bgr[..., ::-1] / 255)
        corners, scores, classes, extra = self.decode(outputs)
        kept: list[int] = []
        objects = []
        for i in np.argsort(-scores, kind="stable")[: (scores > THRESHOLD).sum()]:
            rivals = (
                [] if self.family == "end2end" else [j for j in kept if classes[j] == classes[i]]
            )
            if any(iou(corners[i], corners[j]) > OVERLAP for j in rivals):
                continue
            kept.append(i)
            low, high = np.clip(corners[i].reshape(2, 2), 0, (self.width, self.height))
            item = {
                "class_id": int(classes[i]),
                "confidence": float(scores[i]),
                "box": [*low, *(high - low)],
            }
            if "kpt_shape" in self.meta:
                item["keypoints"] = extra[i].reshape(self.meta["kpt_shape"])
            elif extra.shape[1]:
                item["mask"] = self.mask(extra[i], outputs[1], corners[i])
            objects.append(item)
        return objects
