"""Runs the scripts that compare nn with ONNX Runtime, OpenCV and pycocotools."""

import json
import subprocess
import sys
from pathlib import Path

from PIL import Image


def check(nn, script, *arguments):
    command = [sys.executable, nn.project / "scripts" / script, *arguments, "--nn", nn.program]
    run = subprocess.run(command, capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stdout + run.stderr
    return run.stdout


def test_onnx_runtime_agrees_on_an_exported_detector(nn):
    cfg, _ = nn.export_builtin()
    check(nn, "check_onnx.py", cfg, "--pictures", *nn.samples[:2])


def test_onnx_runtime_agrees_on_exported_stock_cfgs(nn):
    cfgs = [nn.shared(f"darknet-cfg/{name}.cfg") for name in ("yolov7-tiny", "darknet")]
    size = ("--set=net.width=128", "--set=net.height=128")
    check(nn, "check_onnx.py", *cfgs, "--pictures", nn.samples[0], *size)


def test_opencv_finds_the_same_boxes(nn):
    check(nn, "check_opencv.py", *nn.export_builtin(), *nn.samples)


def write_coco_set(nn):
    """Model-labelled pictures, with the boxes shifted so that the scores are far from 0 and 1."""
    paths = [f"{number}.png" for number in range(1, 4 * len(nn.samples) + 1)]
    for index, path in enumerate(paths):
        picture = Image.open(nn.samples[index // 4]).convert("RGB")
        picture.rotate(7 * (index % 4)).save(path)
    Path("valid.txt").write_text("\n".join(paths))
    names = nn.project / "cfg/voc.names"
    Path("set.data").write_text(f"classes=20\nvalid=valid.txt\nnames={names}\n")
    images, annotations = [], []
    for number, record in enumerate(nn.detect(*paths, "--thresh", "0.05"), 1):
        size = {key: record[key] for key in ("width", "height")}
        images.append({"id": number, "file_name": paths[number - 1], **size})
        for found in record["objects"]:
            left, top, width, height = found["box"]
            count = len(annotations)
            annotations.append(
                {
                    "id": count + 1,
                    "image_id": number,
                    "category_id": found["class_id"] + 1,
                    "bbox": [left + width * 0.07 * (count % 7), top, width, height],
                    "area": width * height,
                    "iscrowd": int(count % 9 == 8),
                }
            )
    categories = [{"id": i, "name": n} for i, n in enumerate(names.read_text().splitlines(), 1)]
    document = {"images": images, "annotations": annotations, "categories": categories}
    Path("instances.json").write_text(json.dumps(document))


def test_pycocotools_gives_the_same_scores(nn):
    write_coco_set(nn)
    files = ("set.data", "valid.txt", "instances.json")
    report = check(nn, "check_coco.py", *files, *nn.export_builtin())
    average_precision = float(report.split("\nap: nn ")[1].split(",")[0])
    assert 0.05 < average_precision < 0.95
