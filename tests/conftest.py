"""Fixtures for the Python tests, which run nn as a user would.

$NN_PROGRAM is the program, and $NN_SHARED the folder of outside models and pictures.
With NN_NO_SKIPS=1, a skip is a failure.
"""

import json
import os
import subprocess
from pathlib import Path

import pytest

PROJECT = Path(__file__).resolve().parent.parent
PROGRAM = Path(os.environ.get("NN_PROGRAM", PROJECT / "nn")).resolve()
SHARED = Path(os.environ.get("NN_SHARED", PROJECT.parent / "shared")).resolve()


class Nn:
    """Runs nn in the test's own empty folder."""

    program, project = PROGRAM, PROJECT
    samples = sorted((PROJECT / "data/samples").glob("*.jpg"))

    def __call__(self, *arguments, stdin=b"", timeout=120, **options):
        command = [PROGRAM, *map(str, arguments)]
        run = subprocess.run(
            command, input=stdin, capture_output=True, timeout=timeout, check=False, **options
        )
        run.stdout, run.stderr = (t.decode(errors="replace") for t in (run.stdout, run.stderr))
        assert run.returncode >= 0, f"killed by signal {-run.returncode}: {run.stderr}"
        return run

    def ok(self, *arguments, **options):
        run = self(*arguments, **options)
        assert run.returncode == 0, run.stderr
        return run

    def detect(self, *arguments, **options):
        output = self.ok("detect", *arguments, "--format", "jsonl", **options).stdout
        return [json.loads(line) for line in output.splitlines()]

    def export_builtin(self):
        """Writes the built-in model as files, and returns the cfg and the weights."""
        self.ok("export", "--cfg", "voc.cfg")
        self.ok("export", "--weights", "voc.weights")
        return Path("voc.cfg").resolve(), Path("voc.weights").resolve()

    @staticmethod
    def shared(relative):
        """Skips the test if the file is absent."""
        if not (SHARED / relative).exists():
            pytest.skip(f"it needs {relative} from ../shared or $NN_SHARED")
        return SHARED / relative


@pytest.fixture
def nn(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NN_CACHE", str(tmp_path / ".cache"))
    return Nn()


def fail_if_skipped(report):
    if report.skipped and os.environ.get("NN_NO_SKIPS", "") not in ("", "0"):
        report.outcome = "failed"
        report.longrepr = f"NN_NO_SKIPS is set: {report.longrepr}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return fail_if_skipped((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return fail_if_skipped((yield))
