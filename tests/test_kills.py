"""A training run that is killed at any write resumes to the files of an unbroken run."""

import itertools
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from faults.makers import data_set, picture, write

# Every file that nn writes whole ends with a rename.
KILL_AT_RENAME = """
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
int rename(const char *from, const char *to) {
    static _Atomic int count;
    if (++count == atoi(getenv("FATAL_RENAME")))
        raise(SIGKILL);
    return renameat(AT_FDCWD, from, AT_FDCWD, to);
}
"""

QUIETLY = "--device=cpu", "--threads=1"


def detector(nn):
    data_set()
    write("pets.data", Path("pets.data").read_text() + "savelast=2\n")
    return "train", "pets.data", "pets.cfg", "--set=net.max_batches=3"


def recipe(nn):
    nn.ok(*detector(nn), "--out=old", *QUIETLY)
    return "train", "pets.data", "--model=old", "--epochs=3", "--size=32"


def classifier(nn):
    names = ["cat/0.jpg", "dog/1.jpg"]
    for name in names:
        os.mkdir(Path(name).parent)
        picture(name)
    write("kinds.txt", "\n".join(names))
    write("kinds.data", "classes=2\ntrain=kinds.txt\nvalid=kinds.txt\nsavelast=2\n")
    write(
        "kinds.cfg",
        "[net]\nwidth=8\nheight=8\nchannels=3\nbatch=2\nmax_batches=3\n"
        "[convolutional]\nfilters=2\nactivation=linear\n[avgpool]\n[softmax]\n",
    )
    return "train", "kinds.data", "kinds.cfg"


def contents(folder):
    return {
        str(path.relative_to(folder)): path.read_bytes()
        for path in Path(folder).rglob("*")
        if path.is_file()
    }


@pytest.mark.parametrize("make_job", [detector, recipe, classifier])
def test_a_kill_at_each_write_changes_no_result(nn, make_job):
    compiler = "cc", "-shared", "-fPIC", "-o", "kill.so", "-x", "c", "-"
    subprocess.run(compiler, input=KILL_AT_RENAME, text=True, check=True)
    train = *make_job(nn), *QUIETLY, "--resume"
    nn.ok(*train, "--out=unbroken")
    for fatal in itertools.count(1):
        command = *train, f"--out=run{fatal}"
        environment = dict(os.environ, LD_PRELOAD="./kill.so", FATAL_RENAME=str(fatal))
        run = subprocess.run(
            [nn.program, *command], env=environment, capture_output=True, check=False
        )
        if run.returncode != -signal.SIGKILL:
            break
        had_best = any(Path(f"run{fatal}").glob("*_best.weights"))
        had_checkpoint = any(Path(f"run{fatal}").glob("*.state"))
        nn.ok(*command)
        if had_best and not had_checkpoint:  # the run starts again, and keeps those weights
            shutil.rmtree(f"run{fatal}/earlier")
        assert contents(f"run{fatal}") == contents("unbroken"), f"killed at rename {fatal}"
    assert run.returncode == 0 and fatal > 8
