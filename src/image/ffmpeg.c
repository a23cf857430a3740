#include "image/ffmpeg.h"

#include <pthread.h>
#include <string.h>

#include "base/alloc.h"
#include "base/library.h"

#define FFMPEG_SYMBOL(name) {#name, &ffmpeg.name},
#define FILE_NAME(library, major) "lib" library ".so." NUMBER_TEXT(major)

struct Ffmpeg ffmpeg;
static Error load_failure, devices_failure;
static pthread_mutex_t complaints_lock = PTHREAD_MUTEX_INITIALIZER;

Complaint complaint_read(const Complaint *complaint) {
    pthread_mutex_lock(&complaints_lock);
    Complaint copy = *complaint;
    pthread_mutex_unlock(&complaints_lock);
    return copy;
}

void complaint_clear(Complaint *complaint) {
    pthread_mutex_lock(&complaints_lock);
    *complaint->text = '\0';
    pthread_mutex_unlock(&complaints_lock);
}

static void keep_first(Complaint *complaint, const Complaint *latest) {
    pthread_mutex_lock(&complaints_lock);
    if (!*complaint->text)
        *complaint = *latest;
    pthread_mutex_unlock(&complaints_lock);
}

void complain_of_status(Complaint *complaint, int status) {
    Complaint latest;
    ffmpeg.av_strerror(status, latest.text, sizeof latest.text);
    keep_first(complaint, &latest);
}

static Complaint *complaint_of(void *context) {
    if (!context)
        return NULL;
    const AVClass *kind = *(const AVClass **)context;
    if (kind == ffmpeg.avcodec_get_class())
        return ((AVCodecContext *)context)->opaque;
    return kind == ffmpeg.avformat_get_class() ? ((AVFormatContext *)context)->opaque : NULL;
}

__attribute__((format(printf, 3, 0))) static void on_log(void *context, int level,
                                                         const char *format, va_list arguments) {
    Complaint latest, *complaint = level <= AV_LOG_ERROR ? complaint_of(context) : NULL;
    if (!complaint)
        return;
    vsnprintf(latest.text, sizeof latest.text, format, arguments);
    latest.text[strcspn(latest.text, "\r\n")] = '\0';
    char *url = strstr(latest.text, "://"); // it may hold a password
    if (url)
        memcpy(url, "...", sizeof "...");
    keep_first(complaint, &latest);
}

static void load(void) {
    static const Symbol util[] = {AVUTIL_FUNCTIONS(FFMPEG_SYMBOL)};
    static const Symbol codec[] = {AVCODEC_FUNCTIONS(FFMPEG_SYMBOL)};
    static const Symbol format[] = {AVFORMAT_FUNCTIONS(FFMPEG_SYMBOL)};
    static const Symbol scale[] = {SWSCALE_FUNCTIONS(FFMPEG_SYMBOL)};
    Error *error = &load_failure;
    if (load_library(FILE_NAME("avutil", LIBAVUTIL_VERSION_MAJOR), util, COUNT_OF(util), error) &&
        load_library(FILE_NAME("avcodec", LIBAVCODEC_VERSION_MAJOR), codec, COUNT_OF(codec),
                     error) &&
        load_library(FILE_NAME("avformat", LIBAVFORMAT_VERSION_MAJOR), format, COUNT_OF(format),
                     error) &&
        load_library(FILE_NAME("swscale", LIBSWSCALE_VERSION_MAJOR), scale, COUNT_OF(scale), error))
        ffmpeg.av_log_set_callback(on_log);
}

bool ffmpeg_load(Error *error) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return !*load_failure.message ||
           FAIL(error, "it needs FFmpeg's libraries, which come with the package ffmpeg: %s",
                load_failure.message);
}

// Its major version has always been libavformat's.
static void load_devices(void) {
    void (*register_all)(void);
    if (load_library(FILE_NAME("avdevice", LIBAVFORMAT_VERSION_MAJOR),
                     &(Symbol){"avdevice_register_all", &register_all}, 1, &devices_failure))
        register_all();
}

bool ffmpeg_load_devices(Error *error) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (!ffmpeg_load(error))
        return false;
    pthread_once(&once, load_devices);
    return !*devices_failure.message ||
           FAIL(error, "a camera needs libavdevice, which comes with the package ffmpeg: %s",
                devices_failure.message);
}

void *ffmpeg_must(void *memory) {
    if (!memory)
        fatal("out of memory");
    return memory;
}
