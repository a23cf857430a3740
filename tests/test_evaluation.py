"""nn eval on exports, and its report in a real browser."""

import html
import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from labelled_sets import MIDDLE, coco, evaluate, fixed_model, picture, write, yolo_set
from PIL import Image

CAT, DOG = f"0 {MIDDLE}\n", f"1 {MIDDLE}\n"


def test_classes_are_matched_by_name(nn):
    data = yolo_set("set", ["cat", "Hot Dog"], train=[CAT], valid=[DOG])
    scores = evaluate(nn, data, *fixed_model(hot_dog=0.9, bird=0.8, cat=0.001))
    assert (scores["ap50"], scores["false_positives"]) == (1, 0)
    assert [item["name"] for item in scores["classes"]] == ["cat", "Hot Dog"]

    run = nn("eval", data, *fixed_model(lorry=0.9, van=0.9))
    assert run.returncode == 1
    assert "Hot Dog" in run.stderr
    assert "lorry" in run.stderr

    run = nn.ok("eval", data, *fixed_model(cat=0.9), "--split", "all", "--format", "json")
    assert "Hot Dog, so those objects count as missed" in run.stderr
    assert json.loads(run.stdout)["classes"][1]["recall"] == 0


def test_each_split_can_be_scored(nn):
    data = yolo_set("set", ["cat"], train=[CAT] * 3, valid=[CAT] * 2, test=[CAT])
    model = fixed_model(cat=0.9)
    for split, pictures in ("train", 3), ("valid", 2), ("test", 1), ("all", 6):
        assert evaluate(nn, data, *model, "--split", split)["pictures"] == pictures
    shutil.rmtree("set/test")
    assert "no test split" in nn("eval", data, *model, "--split", "test").stderr


def test_the_best_threshold_gives_the_best_f1(nn):
    arguments = (
        yolo_set("set", ["cat", "dog"], train=[CAT], valid=[DOG]),
        *fixed_model(cat=0.4, dog=0.8),
    )
    scores = evaluate(nn, *arguments)
    assert scores["f1"] == pytest.approx(2 / 3, abs=1e-5)
    assert scores["best_f1"] == 1
    assert scores["best_thresh"] == pytest.approx(0.6, abs=1e-3)
    assert evaluate(nn, *arguments, "--thresh", scores["best_thresh"])["f1"] == 1


def test_tiles_score_what_detect_finds_in_tiles(nn):
    model = fixed_model(cat=0.9)
    data = yolo_set("set", ["cat"], train=[CAT], valid=[""])
    picture("set/valid/images/valid0.png", (128, 96))
    labels = nn.ok("detect", *model, "set/valid/images", "--tile", "--format", "yolo").stdout
    write("set/valid/labels/valid0.txt", labels)
    assert evaluate(nn, data, *model, "--tile", "--batch", 5)["f1"] == 1
    assert evaluate(nn, data, *model)["recall"] < 0.5


# The report forbids scripts, so a page around it looks at what the browser made of it.
PROBE = """<iframe src="out/report.html" width="1200" height="900" onload="
const page = this.contentDocument, all = selector => [...page.querySelectorAll(selector)];
const frame = all('figure img')[0].getBoundingClientRect();
const miss = page.querySelector('g.miss rect'), box = miss.getBoundingClientRect();
const facts = {
  names: all('tbody td:first-child').map(cell => cell.textContent),
  captions: all('figcaption').map(caption => caption.innerText),
  widths: all('img').map(image => image.naturalWidth),
  foreign: all('script, u, [onerror], [src]:not([src^=data]), [href]:not([href^=\\'#\\'])').length,
  charts: all('.charts > svg, .wide > svg').filter(chart => chart.clientHeight > 100).length,
  marks: ['miss', 'false', 'suspect'].map(kind => all('g.' + kind).length),
  miss: [(box.x + box.width / 2 - frame.x) / frame.width, (box.y + box.height / 2 - frame.y) / frame.height],
};
page.getElementById('miss').click();
facts.hidden = miss.getBoundingClientRect().width == 0;
document.body.textContent = JSON.stringify(facts)"></iframe>"""


def test_the_report_shows_the_mistakes_in_a_browser(nn):
    browser = shutil.which("chromium") or pytest.skip("it needs chromium")
    name = "</text></svg><u>é&amp;<script>document.write(1)</script>"
    data = yolo_set("set", [name, "dog"], train=[CAT], valid=["0 .9 .2 .1 .1", CAT])
    Image.open("set/valid/images/valid0.png").resize((2000, 1000)).save("set/valid/images/<u>.png")
    Path("set/valid/images/valid0.png").unlink()
    Path("set/valid/labels/valid0.txt").rename("set/valid/labels/<u>.txt")
    nn.ok("eval", data, *fixed_model(**{name: 0.9, "dog": 0.3}), "--out", "out")
    shutil.rmtree("set")
    write("probe.html", PROBE)
    offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    options = ["--headless", "--no-sandbox", "--disable-gpu", "--allow-file-access-from-files"]
    page = subprocess.run(
        [
            browser,
            *offline,
            *options,
            "--user-data-dir=profile",
            "--dump-dom",
            Path("probe.html").resolve().as_uri(),
        ],
        capture_output=True,
        text=True,
        timeout=180,
        check=True,
    ).stdout
    facts = json.loads(html.unescape(re.search("<body>(.*)</body>", page, re.DOTALL)[1]))
    assert facts["names"] == [name, "dog"]
    assert "<u>.png" in facts["captions"][0]
    assert facts["widths"] == [667, 80, 667]
    assert (facts["foreign"], facts["charts"], facts["hidden"]) == (0, 3, True)
    assert facts["marks"] == [2, 3, 2]
    assert facts["miss"] == pytest.approx([0.9, 0.2], abs=0.01)


def test_a_stale_count_or_spare_names_only_warn(nn):
    model = fixed_model(cat=0.001, dog=0.9)
    yolo_set("set", [], valid=[DOG])
    write("spare.names", "cat\ndog\nspare\n")
    write("set.data", "classes=80\nvalid=set/valid/images\nnames=spare.names\n")
    run = nn.ok("eval", "set.data", *model, "--format", "json")
    assert json.loads(run.stdout)["ap50"] == 1
    assert "classes=80" in run.stderr
    assert "spare.names" in run.stderr
    write("set.data", "classes=1\nvalid=set/valid/images\nnames=spare.names\n")
    assert "classes=1" in nn.ok("check", "set.data").stdout


def test_coco_categories_meet_classes_by_name_before_order(nn):
    yolo_set("set", [], valid=[""])
    write("set.data", "valid=set/valid/images\n")
    boxes = [{"bbox": [20, 10, 40, 20]}]
    write("x.json", coco(["valid0.png"], boxes, categories=((7, "dog"), (8, "kitten"))))
    model = fixed_model(cat=0.001, dog=0.9)
    run = nn.ok("eval", "set.data", *model, "--coco", "x.json", "--format", "json")
    assert json.loads(run.stdout)["ap50"] == 1
    assert '"kitten" as "cat"' in run.stderr
