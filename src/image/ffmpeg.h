// FFmpeg's libraries, 4.4 to 7, loaded on first use. Call them through the table, as in
// ffmpeg.av_read_frame(...); a function that nn starts to use gets a place here.
#pragma once

#include <libavcodec/avcodec.h>
#include <libavcodec/bsf.h>
#include <libavformat/avformat.h>
#include <libavutil/pixdesc.h>
#include <libswscale/swscale.h>

#include "image/picture.h"

// From FFmpeg 6.1 on, a stream's side data lies in its codec parameters.
#define FFMPEG_HAS_CODED_SIDE_DATA (LIBAVCODEC_VERSION_INT >= AV_VERSION_INT(60, 31, 100))

// clang-format off
#define AVUTIL_FUNCTIONS(X) \
    X(av_d2q) X(av_dict_free) X(av_dict_set) X(av_frame_alloc) X(av_frame_free) X(av_frame_get_buffer) \
    X(av_frame_get_side_data) X(av_frame_make_writable) X(av_free) X(av_log_set_callback) \
    X(av_malloc) X(av_pix_fmt_desc_get) X(av_strerror)

#define AVCODEC_FUNCTIONS(X) \
    X(av_bsf_alloc) X(av_bsf_free) X(av_bsf_get_by_name) X(av_bsf_init) X(av_bsf_receive_packet) \
    X(av_bsf_send_packet) X(av_new_packet) X(av_packet_alloc) X(av_packet_clone) \
    X(av_packet_free) X(av_packet_rescale_ts) X(av_packet_unref) X(avcodec_alloc_context3) \
    X(avcodec_find_decoder) X(avcodec_find_encoder) X(avcodec_free_context) X(avcodec_get_class) \
    X(avcodec_get_name) X(avcodec_open2) X(avcodec_parameters_copy) \
    X(avcodec_parameters_from_context) X(avcodec_parameters_to_context) X(avcodec_receive_frame) \
    X(avcodec_receive_packet) X(avcodec_send_frame) X(avcodec_send_packet) \
    AVCODEC_VERSIONED_FUNCTIONS(X)

#define AVFORMAT_FUNCTIONS(X) \
    X(av_find_input_format) X(av_guess_frame_rate) X(av_guess_sample_aspect_ratio) \
    X(av_interleaved_write_frame) X(av_read_frame) X(av_write_trailer) X(avformat_alloc_context) \
    X(avformat_alloc_output_context2) X(avformat_close_input) X(avformat_find_stream_info) \
    X(avformat_free_context) X(avformat_get_class) X(avformat_new_stream) X(avformat_open_input) \
    X(avformat_write_header) X(avio_alloc_context) X(avio_closep) X(avio_context_free) \
    X(avio_open) X(avio_size) AVFORMAT_VERSIONED_FUNCTIONS(X)

#define SWSCALE_FUNCTIONS(X) \
    X(sws_freeContext) X(sws_getCachedContext) X(sws_getCoefficients) X(sws_scale) \
    X(sws_setColorspaceDetails)

#if FFMPEG_HAS_CODED_SIDE_DATA
#define AVCODEC_VERSIONED_FUNCTIONS(X) X(av_packet_side_data_get)
#define AVFORMAT_VERSIONED_FUNCTIONS(X)
#else
#define AVCODEC_VERSIONED_FUNCTIONS(X)
#define AVFORMAT_VERSIONED_FUNCTIONS(X) X(av_stream_get_side_data)
#endif

#define FFMPEG_FIELD(name) __typeof__(name) *(name);
extern struct Ffmpeg {
    AVUTIL_FUNCTIONS(FFMPEG_FIELD)
    AVCODEC_FUNCTIONS(FFMPEG_FIELD)
    AVFORMAT_FUNCTIONS(FFMPEG_FIELD)
    SWSCALE_FUNCTIONS(FFMPEG_FIELD)
} ffmpeg;
// clang-format on

bool ffmpeg_load(Error *error);
// libavdevice too, which is large and serves only cameras.
bool ffmpeg_load_devices(Error *error);

// For FFmpeg's small allocations: as with must_calloc, NULL ends the process.
void *ffmpeg_must(void *memory) __attribute__((returns_nonnull));

// FFmpeg reports most damage only in its log, which nn does not print. The first error that a
// format or codec context logs goes to the Complaint that its `opaque` points to, from any thread.
typedef struct {
    char text[256]; // empty if there is none
} Complaint;

Complaint complaint_read(const Complaint *complaint);
void complaint_clear(Complaint *complaint);
// Keeps the meaning of a status that FFmpeg returned, unless there is a complaint already.
void complain_of_status(Complaint *complaint, int status);
