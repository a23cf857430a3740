#!/usr/bin/env python3
"""Exports seeded models of each supported family, for scripts/check_onnx_import.py.

usage: make_onnx_models.py FOLDER [NAME...]     (needs ultralytics, timm, onnxruntime and onnxslim)
The weights are random, with batch norm fitted to the sample pictures and class biases set so that a
few objects are found. Files that exist are kept.
"""

import os
import sys
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

os.environ.update(YOLO_VERBOSE="false", YOLO_AUTOINSTALL="false", YOLO_OFFLINE="true")

import cv2
import numpy as np
import onnx
import torch
from onnxruntime import quantization
from ultralytics import YOLO
from ultralytics.data.augment import LetterBox

SIZE = 160
SAMPLES = sorted((Path(__file__).parent.parent / "data/samples").glob("*.jpg"))

# The file's name, the architecture, and the options of the export.
DETECTORS: list[tuple[str, str, dict[str, Any]]] = [
    ("v8n-raw-11", "yolov8n", {"opset": 11}),
    ("11n", "yolo11n", {"simplify": True, "opset": 19}),
    ("11n-raw", "yolo11n", {"opset": 17}),
    ("11n-dynamic-raw", "yolo11n", {"dynamic": True, "opset": 12}),
    ("11n-nms", "yolo11n", {"nms": True, "simplify": True}),
    ("v10n", "yolov10n", {"nms": False, "simplify": True, "opset": 13}),
    ("12n-raw", "yolo12n", {}),
    ("v9t", "yolov9t", {"simplify": True}),
    ("26n-pose", "yolo26n-pose", {"nms": False, "simplify": True}),
    ("26n-seg", "yolo26n-seg", {"nms": False, "simplify": True}),
    ("v5nu-wide", "yolov5n", {"imgsz": (96, 160), "simplify": True, "batch": 2}),
    ("11s-half", "yolo11s", {"half": True, "simplify": True}),
    ("12n-dynamic", "yolo12n", {"dynamic": True, "simplify": True}),
    ("26n-dynamic-raw", "yolo26n", {"nms": False, "dynamic": True}),
    ("v8n-nms-dynamic-raw", "yolov8n", {"nms": True, "dynamic": True, "batch": 2}),
    ("v8n-seg-nms", "yolov8n-seg", {"nms": True, "simplify": True}),
    ("v8n-pose-nms-raw", "yolov8n-pose", {"nms": True}),
    ("11n-cls", "yolo11n-cls", {"simplify": True}),
    ("v10s-dynamic", "yolov10s", {"nms": False, "dynamic": True, "simplify": True}),
    ("v8n-p6", "yolov8n-p6", {"imgsz": 192}),
    ("v9c", "yolov9c", {"simplify": True}),
    ("12l", "yolo12l", {"simplify": True}),
    ("v9e", "yolov9e", {}),
    ("v6n", "yolov6n", {}),
]
CLASSIFIERS = ["resnet18.a1_in1k", "mobilenetv3_small_100", "efficientnet_b0", "mobilenetv2_050"]


def pictures(size: int | tuple[int, int]) -> torch.Tensor:
    fitted = [LetterBox(size)(image=cv2.imread(str(path)))[..., ::-1] for path in SAMPLES]
    return torch.from_numpy(np.stack(fitted)).permute(0, 3, 1, 2).float() / 255


def fit_batch_norm(model: torch.nn.Module, batch: torch.Tensor) -> None:
    """Positive biases keep the activations near their linear part, and so the network stable."""
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1
            torch.nn.init.uniform_(module.weight, 0.3, 0.6)
            torch.nn.init.normal_(module.bias, 1, 0.3)
    model.train()(batch)
    model.eval()


def raise_best_classes(layer: torch.nn.Module, _: Any, logits: torch.Tensor) -> None:
    """Rescales the last layer of a class branch so that about one cell in twelve passes 0.25."""
    logits = logits - layer.bias[:, None, None]
    layer.weight /= logits.std()
    layer.bias[:] = -1.1 - (logits / logits.std()).amax(1).quantile(0.92)


def export_detector(architecture: str, options: dict[str, Any], path: Path) -> None:
    torch.manual_seed(0)
    yolo = YOLO(f"{architecture}.yaml")
    batch = pictures(options.get("imgsz", SIZE))
    with torch.no_grad():
        head = yolo.model.model[-1]
        fit_batch_norm(yolo.model, batch)
        branches = [
            *(getattr(head, "cv3", None) or []),
            *(getattr(head, "one2one_cv3", None) or []),
        ]
        hooks = [branch[-1].register_forward_hook(raise_best_classes) for branch in branches]
        yolo.model(batch)
    for hook in hooks:
        hook.remove()
    Path(yolo.export(format="onnx", **{"imgsz": SIZE, "simplify": False, **options})).rename(path)


def export_classifier(name: str, dynamo: bool, path: Path) -> None:
    import timm

    torch.manual_seed(0)
    model = timm.create_model(name, pretrained="." in name)
    if "." not in name:
        with torch.no_grad():
            fit_batch_norm(model, pictures(224))
    torch.onnx.export(model.eval(), (torch.zeros(1, 3, 224, 224),), str(path), dynamo=dynamo)


def export_with_dynamo(path: Path) -> None:
    plain = torch.onnx.export

    def export(*arguments: Any, **options: Any) -> Any:
        return plain(*arguments, **{**options, "dynamo": True, "external_data": False})

    torch.onnx.export = export
    try:
        export_detector("yolo11n", {"opset": 18}, path)
    finally:
        torch.onnx.export = plain


class Calibration(quantization.CalibrationDataReader):
    def __init__(self) -> None:
        self.batches = ({"images": picture[None].numpy()} for picture in pictures(SIZE))

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self.batches, None)


def store_externally(source: Path, path: Path) -> None:
    onnx.save(onnx.load(source), path, save_as_external_data=True, location=f"{path.name}.data")


def recipes(folder: Path) -> Iterator[tuple[str, Callable[[Path], Any]]]:
    for name, architecture, options in DETECTORS:
        yield name, partial(export_detector, architecture, options)
    source = folder / "11n.onnx"
    yield "11n-external", partial(store_externally, source)
    yield (
        "11n-quantised-dynamic",
        partial(quantization.quantize_dynamic, source, weight_type=quantization.QuantType.QUInt8),
    )
    yield (
        "11n-qdq",
        partial(
            quantization.quantize_static,
            source,
            calibration_data_reader=Calibration(),
            per_channel=True,
            op_types_to_quantize=["Conv", "MatMul"],
        ),
    )
    for name in CLASSIFIERS:
        yield name.partition(".")[0], partial(export_classifier, name, False)
    yield "resnet18-dynamo", partial(export_classifier, CLASSIFIERS[0], True)
    yield "11n-dynamo", export_with_dynamo


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    warnings.simplefilter("ignore")
    folder = Path(sys.argv[1]).resolve()
    folder.mkdir(parents=True, exist_ok=True)
    os.chdir(folder)
    for name, make in recipes(folder):
        path = folder / f"{name}.onnx"
        if path.exists() or (sys.argv[2:] and name not in sys.argv[2:]):
            continue
        make(path)
        print(path, flush=True)


if __name__ == "__main__":
    main()
