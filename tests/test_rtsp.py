"""nn detect on an RTSP camera: a server on loopback that sends a test clip over TCP."""

import base64
import contextlib
import json
import re
import signal
import socketserver
import struct
import subprocess
import threading
import time
from pathlib import Path

import pytest

FRAMES, SLICES, TICKS_A_FRAME = 100, (1, 5), 3600
UNITS = re.split(b"\0?\0\0\1", (Path(__file__).parent / "clips/raw.h264").read_bytes())[1:]
CREDENTIALS = "admin:hunter2"
DESCRIPTION = (
    "v=0\r\no=- 0 0 IN IP4 127.0.0.1\r\ns=clip\r\nc=IN IP4 127.0.0.1\r\nt=0 0\r\n"
    "m=video 0 RTP/AVP 96\r\na=rtpmap:96 H264/90000\r\na=control:video\r\n"
)
SMALL = "--device", "cpu", "--set", "net.width=32", "--set", "net.height=32"


class Camera(socketserver.StreamRequestHandler):
    """Plays the clip once for each connection, and then cuts it."""

    def handle(self):
        with contextlib.suppress(OSError):
            while request := "".join(line.decode() for line in self.header_lines()):
                if self.answer(request):
                    return self.play()

    def header_lines(self):
        while (line := self.rfile.readline()).strip():
            yield line

    def answer(self, request):
        method = request.split()[0]
        is_allowed = base64.b64encode(CREDENTIALS.encode()).decode() in request
        body = DESCRIPTION if method == "DESCRIBE" and is_allowed else ""
        lines = [
            "RTSP/1.0 200 OK" if is_allowed else "RTSP/1.0 401 Unauthorized",
            re.search(r"CSeq: \d+", request)[0],
            "Session: 1" if is_allowed else 'WWW-Authenticate: Basic realm="camera"',
            *(["Transport: RTP/AVP/TCP;interleaved=0-1"] if method == "SETUP" else []),
            f"Content-Length: {len(body)}",
        ]
        self.wfile.write("\r\n".join([*lines, "", body]).encode())
        return method == "PLAY" and is_allowed

    def play(self):
        self.server.plays += 1
        frame = 0
        for number, unit in enumerate(UNITS):
            is_slice = unit[0] & 31 in SLICES
            header = struct.pack(
                ">BBHII", 128, is_slice << 7 | 96, number, frame * TICKS_A_FRAME, 1
            )
            self.wfile.write(struct.pack(">cBH", b"$", 0, len(header + unit)) + header + unit)
            frame += is_slice
            time.sleep(0.002)


@pytest.fixture
def camera():
    with socketserver.TCPServer(("127.0.0.1", 0), Camera) as server:
        server.plays = 0
        server.host = f"127.0.0.1:{server.server_address[1]}"
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        yield server
        server.shutdown()


def test_every_frame_arrives(nn, camera):
    records = nn.detect(f"rtsp://{CREDENTIALS}@{camera.host}/a", *SMALL)
    assert [record["frame"] for record in records] == list(range(FRAMES))
    assert {(record["file"], record["width"]) for record in records} == {
        (f"rtsp://admin:***@{camera.host}/a", 200)
    }


def test_wrong_password_is_named_and_not_shown(nn, camera):
    run = nn("detect", f"rtsp://admin:guess@{camera.host}/a", "--live", *SMALL)
    assert run.returncode == 1
    assert "401" in run.stderr
    assert "guess" not in run.stdout + run.stderr


def test_live_stream_goes_on_after_a_cut_and_each_record_is_flushed(nn, camera):
    url = f"rtsp://{CREDENTIALS}@{camera.host}/a"
    command = [nn.program, "detect", url, "--live", "--format", "jsonl", *SMALL]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        watchdog = threading.Timer(60, process.kill)
        watchdog.start()
        try:
            while json.loads(process.stdout.readline())["frame"] < FRAMES:
                pass
            process.send_signal(signal.SIGINT)
            rest, messages = process.stdout.read(), process.stderr.read()
        finally:
            watchdog.cancel()
    assert process.returncode == -signal.SIGINT
    assert camera.plays >= 2
    assert all("objects" in json.loads(line) for line in rest.splitlines())
    assert b"reconnecting" in messages
    assert b"hunter2" not in messages
