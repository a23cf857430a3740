// The driver's libnvcuvid, and its decoding sessions. Creating or destroying one takes a twentieth
// of a second and stalls the device, so they are kept and lent out.
#pragma once

#include <ffnvcodec/dynlink_cuda.h>
// dynlink_cuda.h comes first.
#include <ffnvcodec/dynlink_nvcuvid.h>

#include "decode/decode.h"

// Frames are fetched this many behind their decoding, which keeps the engine busy.
enum { DISPLAY_DELAY = 4 };

// clang-format off
#define CUVID_FUNCTIONS(X) \
    X(GetDecoderCaps) X(CreateDecoder) X(DestroyDecoder) X(DecodePicture) X(GetDecodeStatus) \
    X(MapVideoFrame64) X(UnmapVideoFrame64) X(CreateVideoParser) X(ParseVideoData) \
    X(DestroyVideoParser)
// clang-format on
#define CUVID_FIELD(name) tcuvid##name *(name);
extern struct Cuvid { CUVID_FUNCTIONS(CUVID_FIELD) } cuvid;

#define CUVID_OK(call, error) cuvid_succeeded(cuvid.call, #call, error)
bool cuvid_succeeded(CUresult status, const char *call, Error *error);

// libnvcuvid uses the thread's context.
bool bind_context(Gpu *gpu, Error *error);

// Its surfaces have the coded size, so the engine never scales.
typedef struct {
    Gpu *gpu;
    CUvideodecoder handle; // NULL if there is no session
    CUVIDDECODECREATEINFO format;
} Session;

bool session_borrow(Gpu *gpu, const CUVIDEOFORMAT *format, Session *session, Error *error);
// Harmless if there is no session. It leaves none.
void session_return(Session *session);
