"""NVDEC with nothing else, through the driver's libnvcuvid: the peer of nn on H.264 video."""

import ctypes
import time
from concurrent.futures import ThreadPoolExecutor
from ctypes import CFUNCTYPE, POINTER, byref, c_char_p, c_int, c_short, c_uint, c_ulong, c_void_p
from pathlib import Path

import cv2
import torch

H264, CHROMA_420, END_OF_STREAM, DISPLAY_DELAY, SURFACES = 4, 1, 1, 4, 24
Callback = CFUNCTYPE(c_int, c_void_p, POINTER(c_uint))


class ParserParameters(ctypes.Structure):
    _fields_ = (
        *((name, c_uint) for name in ("codec", "surfaces", "clock", "errors", "delay")),
        ("unused", c_uint * 5),
        ("context", c_void_p),
        *((name, Callback) for name in ("on_format", "on_picture", "on_display")),
        ("rest", c_void_p * 8),
    )


class DecoderParameters(ctypes.Structure):
    _fields_ = (
        *((name, c_ulong) for name in ("width", "height", "surfaces")),
        *((name, c_int) for name in ("codec", "chroma")),
        ("unused", c_ulong * 6),
        ("area", c_short * 4),
        ("formats", c_int * 2),
        *((name, c_ulong) for name in ("target_width", "target_height", "output_surfaces")),
        ("rest", c_ulong * 7),
    )


class Packet(ctypes.Structure):
    _fields_ = (("flags", c_ulong), ("size", c_ulong), ("bytes", c_char_p), ("time", c_ulong))


def elementary_stream(video: Path, frames: int) -> bytes:
    capture = cv2.VideoCapture(str(video), cv2.CAP_FFMPEG, [cv2.CAP_PROP_FORMAT, -1])
    packets = (capture.read() for _ in range(frames))
    return b"".join(packet.tobytes() for is_read, packet in packets if is_read)


def decode(stream: bytes) -> tuple[float, float, int]:
    """Gives the times of the first and the last frame, and the number of frames."""
    torch.cuda.synchronize()  # makes the context this thread's
    cuvid = ctypes.CDLL("libnvcuvid.so.1")
    decoder, parser = c_void_p(), c_void_p()
    times: list[float] = []

    def on_format(_: int, words: "ctypes._Pointer[c_uint]") -> int:
        width, height = words[4], words[5]
        parameters = DecoderParameters(width, height, SURFACES, H264, CHROMA_420)
        parameters.target_width, parameters.target_height = width, height
        parameters.output_surfaces = 1
        return 0 if cuvid.cuvidCreateDecoder(byref(decoder), byref(parameters)) else SURFACES

    def on_picture(_: int, picture: "ctypes._Pointer[c_uint]") -> int:
        return int(not cuvid.cuvidDecodePicture(decoder, picture))

    def on_display(_: int, words: "ctypes._Pointer[c_uint]") -> int:
        surface, pitch, progressive = c_ulong(), c_uint(), (c_int * 128)(1)
        failed = cuvid.cuvidMapVideoFrame64(
            decoder, words[0], byref(surface), byref(pitch), progressive
        ) or cuvid.cuvidUnmapVideoFrame64(decoder, surface)
        times.append(time.perf_counter())
        return int(not failed)

    parameters = ParserParameters(H264, SURFACES, delay=DISPLAY_DELAY)
    parameters.on_format, parameters.on_picture = Callback(on_format), Callback(on_picture)
    parameters.on_display = Callback(on_display)
    if cuvid.cuvidCreateVideoParser(byref(parser), byref(parameters)) or any(
        cuvid.cuvidParseVideoData(parser, byref(packet))
        for packet in (Packet(0, len(stream), stream), Packet(END_OF_STREAM))
    ):
        raise RuntimeError("NVDEC failed")
    cuvid.cuvidDestroyVideoParser(parser)
    cuvid.cuvidDestroyDecoder(decoder)
    return times[0], times[-1], len(times)


def frames_per_second(video: Path, copies: int, frames: int = 600) -> float:
    """A decoder for each copy, all at once. Starting them does not count."""
    stream = elementary_stream(video, frames)
    with ThreadPoolExecutor(copies) as threads:
        firsts, lasts, counts = zip(*threads.map(decode, [stream] * copies), strict=True)
    return float(sum(counts) / (max(lasts) - min(firsts)))
