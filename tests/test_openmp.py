"""Training shortens OpenMP's spinning, for nn's own code and for oneDNN, in one process image."""

import os
import re

import pytest


def environment(**more):
    kept = {key: value for key, value in os.environ.items() if "OMP_" not in key}
    return kept | more


@pytest.mark.parametrize(
    "command, settings, spins",
    [
        (["detector", "train"], {}, "1000"),
        (["train"], {"GOMP_SPINCOUNT": "7"}, "7"),
        (["detect"], {}, "300000"),
    ],
)
def test_the_spin_count(nn, command, settings, spins):
    run = nn(*command, "--help", env=environment(OMP_DISPLAY_ENV="verbose", **settings))
    # libgomp prints this each time that a program starts.
    assert re.findall(r"GOMP_SPINCOUNT = '(\d+)'", run.stderr) == [spins]


def test_onednn_shares_the_programs_openmp(nn):
    arguments = ("bench", nn.project / "cfg/toy.cfg", "--train", "--batch=1", "--seconds=0")
    run = nn.ok(*arguments, "--device=cpu", env=environment(LD_DEBUG="bindings"))
    if "libdnnl" not in run.stderr or "without oneDNN" in run.stderr:
        pytest.skip("it needs oneDNN")
    providers = re.findall(r"libdnnl\S* \[0\] to (\S+) .*`GOMP_parallel'", run.stderr)
    assert providers == [str(nn.program)]
