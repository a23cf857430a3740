"""The shared libraries, as a host program loads them. tests/library.c tests nn.h's functions."""

import ctypes as ct
import json
import os
import re
import shutil
import subprocess
import sys
import textwrap

import numpy as np
import pytest
from onnx_graphs import SIDE, write_model
from PIL import Image

Floats = ct.POINTER(ct.c_float)


class Picture(ct.Structure):
    _fields_ = [("w", ct.c_int), ("h", ct.c_int), ("c", ct.c_int), ("data", Floats)]


class Found(ct.Structure):
    """Darknet's `detection`. Its size and offsets are what darknet.py relies on."""

    _fields_ = [
        ("box", ct.c_float * 4),
        ("classes", ct.c_int),
        ("best_class", ct.c_int),
        ("probabilities", Floats),
        ("mask", Floats),
        ("objectness", ct.c_float),
        ("rest", ct.c_byte * 44),
    ]


class Pair(ct.Structure):
    _fields_ = [("count", ct.c_int), ("found", ct.POINTER(Found))]


class Metadata(ct.Structure):
    _fields_ = [("classes", ct.c_int), ("names", ct.POINTER(ct.c_char_p))]


@pytest.fixture
def darknet(nn):
    library = ct.CDLL(str(nn.program.with_name("libdarknet.so")))
    pointer, number, real, text = ct.c_void_p, ct.c_int, ct.c_float, ct.c_char_p
    box_options = (number, number, real, real, pointer, number)
    for name, result, *arguments in [
        ("load_network_custom", pointer, text, text, number, number),
        ("free_network_ptr", None, pointer),
        ("get_metadata", Metadata, text),
        ("load_image_color", Picture, text, number, number),
        ("network_predict_image", Floats, pointer, Picture),
        ("network_predict_image_letterbox", Floats, pointer, Picture),
        ("get_network_boxes", ct.POINTER(Found), pointer, *box_options, pointer, number),
        ("network_predict_batch", ct.POINTER(Pair), pointer, Picture, number, *box_options, number),
        ("do_nms_sort", None, pointer, number, number, real),
        ("do_nms_obj", None, pointer, number, number, real),
    ]:
        getattr(library, name).restype, getattr(library, name).argtypes = result, arguments
    library.init_cpu()
    return library


def load(darknet, cfg, weights, batch=1):
    return darknet.load_network_custom(bytes(cfg), bytes(weights), 0, batch)


def rows_of(found, count):
    """Confidence, class and box, by falling confidence."""
    rows = [
        (box.probabilities[i], i, *box.box)
        for box in found[:count]
        for i in range(box.classes)
        if box.probabilities[i] > 0
    ]
    return np.array(sorted(rows, reverse=True)).reshape(-1, 6)


def detect(darknet, network, path, letterbox=False, nms="do_nms_sort", threshold=0.25):
    picture, count = darknet.load_image_color(bytes(path), 0, 0), ct.c_int()
    name = "network_predict_image_letterbox" if letterbox else "network_predict_image"
    assert getattr(darknet, name)(network, picture)
    options = (picture.w, picture.h, threshold, 0.5, None, 0)
    found = darknet.get_network_boxes(network, *options, ct.byref(count), letterbox)
    if nms:
        getattr(darknet, nms)(found, count, found[0].classes if count else 0, 0.45)
    return rows_of(found, count.value)


def check_same(rows, record):
    def clipped(boxes):
        corners = np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]])
        return corners.clip(0, [record["width"], record["height"]] * 2)

    objects = sorted(record["objects"], key=lambda item: -item["confidence"])
    assert list(rows[:, 1]) == [item["class_id"] for item in objects]
    assert list(rows[:, 0]) == pytest.approx([item["confidence"] for item in objects], abs=0.002)
    ours = np.hstack([rows[:, 2:4] - rows[:, 4:] / 2, rows[:, 4:]])
    theirs = np.array([item["box"] for item in objects]).reshape(-1, 4)
    assert clipped(ours) == pytest.approx(clipped(theirs), abs=0.5)


def test_libdarknet_gives_darknets_boxes(nn, darknet):
    network = load(darknet, nn.shared("models/nano-voc.cfg"), nn.shared("models/nano-voc.weights"))
    for line in nn.shared("expected/nano-voc.jsonl").read_text().splitlines():
        record = json.loads(line)
        check_same(detect(darknet, network, nn.shared("images") / record["file"]), record)
    darknet.free_network_ptr(network)


@pytest.mark.parametrize("letterbox", [False, True])
def test_libdarknet_finds_what_nn_detect_finds(nn, darknet, letterbox):
    network, photo = load(darknet, *nn.export_builtin()), nn.samples[2]
    (record,) = nn.detect(photo, "--device=cpu", "--thresh=0.05", *["--letterbox"] * letterbox)
    assert record["objects"]
    check_same(detect(darknet, network, photo, letterbox, threshold=0.05), record)
    darknet.free_network_ptr(network)


def test_a_batch_gives_the_boxes_of_single_pictures(nn, darknet, tmp_path):
    network = load(darknet, *nn.export_builtin(), batch=2)
    size = [
        getattr(darknet, f"network_{side}")(ct.c_void_p(network)) for side in ("width", "height")
    ]
    paths = [tmp_path / f"{i}.png" for i in range(2)]
    for sample, path in zip(nn.samples[::2], paths, strict=True):
        Image.open(sample).convert("RGB").resize(size).save(path)
    planes = np.stack([np.float32(Image.open(path)).transpose(2, 0, 1) for path in paths]) / 255
    planes = np.ascontiguousarray(planes)
    batch = Picture(*size, 3, planes.ctypes.data_as(Floats))
    pairs = darknet.network_predict_batch(network, batch, 2, *size, 0.05, 0.5, None, 0, 0)
    for pair, path in zip(pairs[:2], paths, strict=True):
        candidates = len(rows_of(pair.found, pair.count))
        darknet.do_nms_obj(pair.found, pair.count, 20, 0.45)
        rows = rows_of(pair.found, pair.count)
        assert 0 < len(rows) < candidates
        alone = detect(darknet, network, path, nms="do_nms_obj", threshold=0.05)
        assert rows == pytest.approx(alone, abs=1e-3)
    darknet.free_batch_detections(pairs, 2)
    darknet.free_network_ptr(network)


def test_a_classifiers_prediction_is_darknets(nn, darknet):
    network = load(darknet, nn.shared("models/tiny.cfg"), nn.shared("models/tiny.weights"))
    Image.open(nn.shared("images/dog.png")).resize((224, 224)).save("dog.png")
    model = (nn.shared("models/tiny.cfg"), nn.shared("models/tiny.weights"))
    record = json.loads(
        nn.ok("classify", *model, "dog.png", "--format=jsonl", "--device=cpu").stdout
    )
    scores = darknet.network_predict_image(network, darknet.load_image_color(b"dog.png", 0, 0))
    for item in record["classes"]:
        assert scores[item["class_id"]] == pytest.approx(item["confidence"], abs=1e-4)
    darknet.free_network_ptr(network)


def test_libdarknet_reads_names_and_reports_failures(nn, darknet, capfd, tmp_path):
    (tmp_path / "a.data").write_text(f"classes=20\nnames={nn.project / 'cfg/voc.names'}\n")
    metadata = darknet.get_metadata(b"a.data")
    assert (metadata.classes, metadata.names[14]) == (20, b"person")
    assert capfd.readouterr() == ("", "")
    network = load(darknet, nn.project / "cfg/voc.cfg", tmp_path / "absent.weights")
    assert not network and "absent.weights" in capfd.readouterr().err
    assert not darknet.network_predict_image(network, darknet.load_image_color(b"absent.png", 0, 0))
    assert "absent.png" in capfd.readouterr().err


@pytest.mark.parametrize(
    "library, header", [("libnn.so", "nn.h"), ("libdarknet.so", "darknet/darknet.h")]
)
def test_a_library_exports_its_header_and_nothing_else(nn, library, header):
    listing = subprocess.check_output(["nm", "-D", nn.program.with_name(library)], text=True)
    symbols = [line.split()[-2:] for line in listing.splitlines()]
    code = (nn.project / "src/api" / header).read_text()
    declared = set(re.findall(r"^(?!typedef)\w[\w *]*?(\w+)\(", code, re.MULTILINE))
    assert {name for kind, name in symbols if kind not in "Uw"} == declared
    imported = {name.split("@")[0] for kind, name in symbols if kind == "U"}
    # exit cannot be listed: nvcc refers to it in host stubs that are never called.
    assert not imported & {"signal", "sigaction", "mallopt", "setlocale"}


HOST = """
import ctypes as ct, locale, os, sys
nn = ct.CDLL(sys.argv[1])
for name in ("nn_open", "nn_detect", "nn_read_picture"):
    getattr(nn, name).restype = type(name, (ct.c_void_p,), {})
options = (ct.c_char_p * 3)(b"device=cpu", b"threads=2")
picture = nn.nn_read_picture(sys.argv[2].encode())
def count_objects(cfg=None, weights=None, pictures=1):
    model = nn.nn_open(cfg, weights, options)
    results = nn.nn_detect(model, picture, pictures)
    assert results
    count = nn.nn_object_count(results, 0)
    nn.nn_free_results(results)
    nn.nn_close(model)
    return count
"""


def run_host(nn, script, **environment):
    command = [sys.executable, "-c", HOST + textwrap.dedent(script)]
    command += [nn.program.with_name("libnn.so"), nn.samples[0]]
    run = subprocess.run(
        command,
        check=False,
        capture_output=True,
        text=True,
        timeout=300,
        env=os.environ | environment,
    )
    assert (run.returncode, run.stdout, run.stderr) == (0, "", "")


def test_a_thousand_rounds_leak_nothing_and_print_nothing(nn, tmp_path):
    layers = (
        "[convolutional]\nfilters=6\nactivation=linear\nunknown=1\n[yolo]\nclasses=1\nanchors=4,4\n"
    )
    (tmp_path / "a.cfg").write_text("[net]\nwidth=16\nheight=16\nchannels=3\n" + layers)
    assert "unknown" in nn.ok("export", "a.cfg", "--weights", "a.weights").stderr
    script = """
        class Heap(ct.Structure):
            _fields_ = [(name, ct.c_size_t) for name in "a b c d mapped e f used g h".split()]
        libc = ct.CDLL(None)
        libc.mallinfo2.restype = Heap
        def resources(rounds):
            for _ in range(rounds):
                count_objects(b"a.cfg", b"a.weights")
                assert not nn.nn_open(b"a.cfg", b"a.cfg", options)
            heap = libc.mallinfo2()
            return heap.used + heap.mapped, [len(os.listdir(f"/proc/self/{n}")) for n in ("fd", "task")]
        before, after = resources(50), resources(1000)
        assert after[0] - before[0] < 16 * 1000 and after[1] == before[1], (before, after)
    """
    run_host(nn, script, GLIBC_TUNABLES="glibc.malloc.tcache_count=0")


def test_a_host_may_have_a_decimal_comma(nn, tmp_path):
    if not shutil.which("localedef"):
        pytest.skip("it needs localedef")
    (tmp_path / "source").write_text(
        'LC_NUMERIC\ndecimal_point ","\nthousands_sep ""\ngrouping -1\nEND LC_NUMERIC\n'
    )
    # It complains of the categories that are missing.
    subprocess.run(["localedef", "-c", "-i", "source", "./comma"], capture_output=True, check=False)
    script = """
        expected = count_objects()
        locale.setlocale(locale.LC_NUMERIC, "comma")
        assert count_objects() == expected > 0
        assert locale.localeconv()["decimal_point"] == ","
    """
    run_host(nn, script, LOCPATH=str(tmp_path))


def test_a_child_of_fork_can_detect(nn):
    script = """
        import signal, warnings
        warnings.simplefilter("ignore")
        # A batch of two is post-processed by OpenMP's threads.
        options = (ct.c_char_p * 4)(b"device=cpu", b"threads=2", b"batch=2")
        picture = ct.string_at(picture, 32) * 2
        expected = count_objects(pictures=2)
        if os.fork() == 0:
            signal.alarm(30)
            os._exit(count_objects(pictures=2) != expected)
        assert os.wait()[1] == 0
    """
    run_host(nn, script)


class Polygon(ct.Structure):
    _fields_ = [("points", Floats), ("count", ct.c_int)]


class Object(ct.Structure):
    _fields_ = [
        ("class_id", ct.c_int),
        ("name", ct.c_char_p),
        ("confidence", ct.c_float),
        ("box", ct.c_float * 4),
        ("keypoint_count", ct.c_int),
        ("polygon_count", ct.c_int),
        ("keypoints", Floats),
        ("polygons", ct.POINTER(Polygon)),
    ]


@pytest.mark.parametrize("family", ["keypoints", "masks"])
def test_libnn_opens_onnx_and_gives_its_geometry(nn, family):
    library = ct.CDLL(str(nn.program.with_name("libnn.so")))
    for name in ("nn_open", "nn_detect", "nn_read_picture"):
        getattr(library, name).restype = type(name, (ct.c_void_p,), {})
    library.nn_object_at.restype = ct.POINTER(Object)
    path = write_model(family)
    (record,) = nn.detect(path, nn.samples[0], "--device=cpu")
    model = library.nn_open(os.fsencode(path), None, (ct.c_char_p * 2)(b"device=cpu"))
    results = library.nn_detect(model, library.nn_read_picture(bytes(nn.samples[0])), 1)
    assert library.nn_object_count(results, 0) == len(record["objects"])
    assert any(item.get("keypoints") or item.get("polygons") for item in record["objects"])
    for index, item in enumerate(record["objects"]):
        found = library.nn_object_at(results, 0, index).contents
        assert list(found.box) == pytest.approx(item["box"], abs=0.02)
        keypoints = [value for point in item.get("keypoints", []) for value in point]
        assert found.keypoints[: 3 * found.keypoint_count] == pytest.approx(keypoints, abs=0.06)
        polygons = [at.points[: 2 * at.count] for at in found.polygons[: found.polygon_count]]
        assert polygons == [pytest.approx(points, abs=0.06) for points in item.get("polygons", [])]
    library.nn_free_results(results)
    library.nn_close(model)


def test_libdarknet_runs_an_onnx_detector(nn, darknet, tmp_path):
    path = write_model("bins")
    network = darknet.load_network_custom(os.fsencode(path), b"", 0, 1)
    Image.open(nn.samples[0]).resize((SIDE, SIDE)).save("a.png")
    (record,) = nn.detect(path, "a.png", "--device=cpu", "--nms=0")
    assert record["objects"]
    check_same(detect(darknet, network, tmp_path / "a.png", nms=None), record)
    darknet.free_network_ptr(network)
