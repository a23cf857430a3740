"""nn works with OpenCV, Darknet's scripts, an older ffmpeg and Slurm."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from .makers import data_set, fixed_model, on_a_terminal, picture, video, write


def export_with(nn, layer):
    write(
        "net.cfg",
        "[net]\nwidth=8\nheight=8\nchannels=3\n"
        f"[convolutional]\nfilters=4\nsize=1\nactivation=leaky\n[{layer}]\nstride=2\n",
    )
    nn.ok("export", "net.cfg", "--onnx", f"{layer}.onnx")
    return f"{layer}.onnx"


def test_onnx_resize_states_its_mode(nn):
    """Each Resize has the attribute `mode`, whose default OpenCV 4 does not know."""
    model = Path(export_with(nn, "upsample")).read_bytes()
    assert model.count(b"\x0a\x04mode") >= model.count(
        b"\x22\x06Resize"
    )  # an attribute's name; a node's type


def test_opencv_reads_an_exported_upsample(nn):
    """cv2.dnn.readNetFromONNX takes an export with an [upsample]."""
    cv2 = pytest.importorskip("cv2")
    cv2.dnn.readNetFromONNX(export_with(nn, "maxpool"))
    cv2.dnn.readNetFromONNX(export_with(nn, "upsample"))


@pytest.fixture
def darknet(nn):
    """Runs a command line through a link named darknet, with no GPU, and asserts that it works."""
    data_set()
    fixed_model(0.1, 0.9)
    os.symlink(nn.program, "darknet")

    def run(line):
        done = subprocess.run(
            ["./darknet", *line.split()],
            input="",
            capture_output=True,
            text=True,
            timeout=60,
            check=False,
            env={**os.environ, "CUDA_VISIBLE_DEVICES": ""},
        )
        assert done.returncode == 0, f"darknet {line}\n{done.stderr}"
        return done.stdout

    return run


TEST = "detector test pets.data fixed.cfg fixed.weights 0.jpg"


def test_darknet_takes_flags_before_the_subcommand(darknet):
    """Hank.ai's line for training works, and its -map counts."""
    darknet("detector train pets.data pets.cfg -map -dont_show")
    shutil.rmtree("trial1")
    darknet("detector -map -dont_show train pets.data pets.cfg")
    assert Path("trial1/pets_best.weights").exists()


@pytest.mark.parametrize("flags", ["-nogpu", "-i 0"])
def test_darknet_takes_flags_before_the_command(darknet, flags):
    """As in Darknet, a flag may be the first word."""
    assert "dog: 90%" in darknet(TEST)
    assert "dog: 90%" in darknet(f"{flags} {TEST}")


def test_darknet_runs_on_the_cpu_despite_i_0(darknet):
    """Where there is no GPU at all, -i 0 runs on the CPU, as in Darknet's CPU build."""
    assert "dog: 90%" in darknet(TEST)
    assert "dog: 90%" in darknet(f"{TEST} -i 0")


@pytest.mark.parametrize(
    "flag",
    ["-verbose", "-log output.log", "-saveweights 2", "-nocolour", "-show_details", "-dontshow"],
)
def test_darknet_takes_the_flags_of_hank_ai(darknet, flag):
    """A flag of Hank.ai's Darknet is honoured or gets a warning, and the training runs."""
    darknet(f"detector train pets.data pets.cfg {flag}")
    assert Path("trial1/pets_final.weights").exists()


def test_darknet_takes_calcanchors(darknet):
    """calcanchors is Hank.ai's spelling of calc_anchors."""
    rest = "pets.data -num_of_clusters 1 -width 64 -height 64"
    expected = darknet(f"detector calc_anchors {rest}")
    assert darknet(f"detector calcanchors {rest}") == expected


def test_darknet_version(darknet):
    """`darknet version`, with which scripts check an installation, gives the version."""
    number = re.search(r"\d+\.\d+", darknet("--version"))[0]
    assert number in darknet("version")


OLD_FFMPEG = """#!/bin/sh
for word; do
    case $word in
    -version) echo 'ffmpeg version 4.4.2-0ubuntu0.22.04.1'; exit;;
    -h | -help | --help) '{real}' "$@" | grep -v fps_mode; exit;;
    -fps_mode* | -readrate* | -isync | -display_* | -stats_enc_* | -stats_mux_*)
        echo "Unrecognized option '${{word#-}}'." >&2
        echo 'Error splitting the argument list: Option not found' >&2
        exit 1;;
    esac
done
exec '{real}' "$@"
"""


@pytest.mark.parametrize("name", ["a.mp4", "a.webp", "a.tif"])
def test_ffmpeg_4_4_will_do(nn, name):
    """With Ubuntu 22.04's ffmpeg, nn reads and draws what it does with a later one."""
    (video if name == "a.mp4" else picture)(name)
    write("old/ffmpeg", OLD_FFMPEG.format(real=shutil.which("ffmpeg")))
    os.chmod("old/ffmpeg", 0o755)
    command = *fixed_model(0.9), name, "--draw"
    expected = nn.detect(*command, "control")
    assert (
        nn.detect(
            *command,
            "drawn",
            env={**os.environ, "PATH": f"{Path('old').resolve()}:{os.environ['PATH']}"},
        )
        == expected
    )
    assert os.listdir("drawn") == os.listdir("control")


def test_lone_training_runs_in_an_interactive_slurm_shell(nn):
    """In the shell of `srun --ntasks=4 --pty bash`, which is one task of four, `nn train` trains
    alone."""
    data_set()
    job = dict(
        os.environ,
        SLURM_JOB_ID="7",
        SLURM_NTASKS="4",
        SLURM_NPROCS="4",
        SLURM_NNODES="1",
        SLURM_PROCID="0",
        SLURM_LOCALID="0",
    )
    step = dict(
        job,
        SLURM_STEP_ID="0",
        SLURM_STEP_NUM_TASKS="4",
        SLURM_STEP_NUM_NODES="1",
        SLURM_STEP_TASKS_PER_NODE="4",
    )
    shell = dict(
        step,
        SLURM_TASK_PID=str(os.getpid()),
        SLURM_PTY_PORT="0",
        SLURM_PTY_WIN_COL="80",
        SLURM_PTY_WIN_ROW="24",
    )
    command = "train", "pets.data", "pets.cfg"
    nn.ok(*command, "--out", "in_a_batch_script", env=job)
    nn(*command, env=dict(step, SLURM_PROCID="1", SLURM_LOCALID="1"))
    assert not Path("trial1/pets_final.weights").exists(), (
        "a task of `srun nn train` without MPI must not train alone"
    )
    shown = on_a_terminal(nn, *command, env=shell)
    assert Path("trial1/pets_final.weights").exists(), shown
