"""--agnostic-nms also holds across tiles."""

from itertools import combinations


def largest_overlap(objects):
    def iou(a, b):
        w, h = (max(min(a[i] + a[i + 2], b[i] + b[i + 2]) - max(a[i], b[i]), 0) for i in (0, 1))
        return w * h / (a[2] * a[3] + b[2] * b[3] - w * h + 1e-9)

    return max(iou(a["box"], b["box"]) for a, b in combinations(objects, 2))


def test_tiles_that_disagree_on_the_class_give_one_object(nn):
    options = nn.samples[0], "--tile", "--thresh", 0.01, "--set", "net.width=256"
    assert largest_overlap(nn.detect(*options)[0]["objects"]) > 0.5
    assert largest_overlap(nn.detect(*options, "--agnostic-nms")[0]["objects"]) < 0.46
