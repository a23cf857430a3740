// The CUDA back end's Decoders. Each thread works on its own stream, cudaStreamPerThread.
#pragma once

#include "gpu.h"

extern const Decoders gpu_decoders;

// Creating or destroying a video decoder synchronises the whole device, which would spoil a capture
// in another thread. Captures share this lock, and such calls take it alone.
extern pthread_rwlock_t capture_lock;

// Gives the picture, whose layout is set, memory on the card. The GPU is then the thread's.
bool allocate_picture(Gpu *gpu, Picture *picture, Error *error);
void release_picture(Device *device, const Picture *picture);
// Waits for the thread's stream asleep, since decoding threads outnumber the cores.
bool finish_thread_stream(Error *error);

bool nvjpeg_start(Device *device, bool *is_hardware, Error *error);
bool nvjpeg_decode(Device *device, const JpegBatch *batch, Error *error);

bool nvdec_start(Device *device, int *engines, Error *error);
VideoDecoder *nvdec_open(Device *device);
void nvdec_close(VideoDecoder *decoder);
bool nvdec_begin_segment(VideoDecoder *decoder, const VideoSegment *segment, Error *error);
bool nvdec_decode_packet(VideoDecoder *decoder, const uint8_t *bytes, size_t size,
                         int64_t timestamp, Error *error);
