#!/usr/bin/env python3
"""Prints Ultralytics' loss for the batch of tests/detect_loss.c, which expects these numbers.

It needs the ultralytics package. Each row has the box, class and DFL or L1 parts, and the lengths
of the gradients of the boxes and of the scores.
"""

from types import SimpleNamespace

import torch
from ultralytics.utils.loss import v8DetectionLoss

WIDTH, HEIGHT, CLASSES, BATCH = 96, 64, 3, 3
STRIDES = (8, 16, 32)
# Picture, class, x, y, width, height. The last picture has none.
TRUTHS = [
    (0, 0, 0.41, 0.52, 0.50, 0.61),
    (0, 2, 0.47, 0.49, 0.42, 0.55),
    (0, 1, 0.83, 0.21, 0.09, 0.14),
    (1, 1, 0.51, 0.48, 0.93, 0.88),
    (1, 0, 0.19, 0.77, 0.27, 0.31),
]


def logits(number: int, stride: int, channels: int, middle: float) -> torch.Tensor:
    """The test's values for one of the head's inputs, as [picture, channel, cell]."""
    cells = (WIDTH // stride) * (HEIGHT // stride)
    index = torch.arange(BATCH * cells * channels) + 7919 * number
    values = (index * index * 31 + index * 17) % 1009 / 1009 * 3 - 1.5 + middle
    return values.view(BATCH, cells, channels).transpose(1, 2)


def peer_figures(bins: int, end_to_end: bool) -> list[float]:
    head = SimpleNamespace(stride=torch.tensor(STRIDES), nc=CLASSES, reg_max=bins)
    model = SimpleNamespace(
        parameters=lambda: iter([torch.zeros(1)]),
        args=SimpleNamespace(box=7.5, cls=0.5, dfl=1.5),
        model=[head],
    )
    loss = v8DetectionLoss(model, tal_topk=7, tal_topk2=1) if end_to_end else v8DetectionLoss(model)
    boxes = torch.cat([logits(i, s, 4 * bins, 2) for i, s in enumerate(STRIDES)], 2)
    scores = torch.cat([logits(3 + i, s, CLASSES, -1) for i, s in enumerate(STRIDES)], 2)
    grids = [torch.zeros(BATCH, 1, HEIGHT // s, WIDTH // s) for s in STRIDES]
    truths = torch.tensor(TRUTHS)
    parts, _ = loss(
        {"boxes": boxes.requires_grad_(), "scores": scores.requires_grad_(), "feats": grids},
        {"batch_idx": truths[:, 0], "cls": truths[:, 1], "bboxes": truths[:, 2:]},
    )
    gradients = torch.autograd.grad(parts.sum(), [boxes, scores])
    return [*parts.tolist(), *(gradient.norm().item() for gradient in gradients)]


if __name__ == "__main__":
    for bins, end_to_end in (4, False), (4, True), (1, True):
        figures = ", ".join(f"{figure:.6g}" for figure in peer_figures(bins, end_to_end))
        print(f"bins={bins} end_to_end={end_to_end:d}: {figures}")
