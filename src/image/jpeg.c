#include "image/jpeg.h"

#include <jerror.h>
#include <jpeglib.h>
#include <setjmp.h>
#include <string.h>

#include "base/alloc.h"
#include "image/jpeg_scan.h"

// Each scan of a progressive JPEG passes over the whole picture. Encoders write about ten.
enum { MAX_SCANS = 500, QUALITY = 92 };

typedef struct {
    struct jpeg_error_mgr manager;
    struct jpeg_progress_mgr progress;
    jmp_buf escape;
    Error *error;
    bool damaged;
} Trouble;

static void describe(j_common_ptr codec, const char *kind) {
    char text[JMSG_LENGTH_MAX];
    codec->err->format_message(codec, text);
    error_set(((Trouble *)codec->err)->error, ERROR_GENERAL, "%s: %s", kind, text);
}

static void on_error(j_common_ptr codec) {
    describe(codec, codec->is_decompressor ? "cannot decode the JPEG" : "cannot encode the JPEG");
    longjmp(((Trouble *)codec->err)->escape, 1);
}

static void on_message(j_common_ptr codec, int level) {
    Trouble *trouble = (Trouble *)codec->err;
    if (level >= 0 || trouble->damaged || codec->err->msg_code == JWRN_JFIF_MAJOR)
        return;
    describe(codec, "the JPEG is damaged, and nn uses what it could decode");
    trouble->damaged = true;
}

static void on_progress(j_common_ptr codec) {
    Trouble *trouble = (Trouble *)codec->err;
    if (((j_decompress_ptr)codec)->input_scan_number <= MAX_SCANS)
        return;
    error_set(trouble->error, ERROR_GENERAL, "the JPEG is over the limit of %d scans", MAX_SCANS);
    longjmp(trouble->escape, 1);
}

static struct jpeg_error_mgr *watch(Trouble *trouble, Error *error) {
    *trouble = (Trouble){.error = error, .progress.progress_monitor = on_progress};
    jpeg_std_error(&trouble->manager);
    trouble->manager.error_exit = on_error;
    trouble->manager.emit_message = on_message;
    return &trouble->manager;
}

// Adobe's files, which are nearly all there are, store each ink inverted.
static bool remove_inks(Image *image, bool inverted, int channels, Error *error) {
    uint8_t flip = inverted ? 0 : 255;
    for (size_t i = 0; i < (size_t)image->width * image->height; i++) {
        int white = image->pixels[4 * i + 3] ^ flip;
        for (int c = 0; c < 3; c++)
            image->pixels[3 * i + c] =
                (uint8_t)(((image->pixels[4 * i + c] ^ flip) * white + 127) / 255);
    }
    Image rgb = {image->pixels, image->width, image->height, 3};
    bool ok = image_convert(&rgb, channels, image, error);
    image_free(&rgb);
    return ok;
}

static bool decompress(j_decompress_ptr decoder, int channels, Image *image, Error *error) {
    jpeg_read_header(decoder, TRUE);
    bool inks = decoder->num_components == 4;
    decoder->out_color_space = inks ? JCS_CMYK : channels == 1 ? JCS_GRAYSCALE : JCS_RGB;
    if (!image_create(image, (int)decoder->image_width, (int)decoder->image_height,
                      inks ? 4 : channels, error))
        return false;
    jpeg_start_decompress(decoder);
    while (decoder->output_scanline < decoder->output_height) {
        JSAMPROW row = image_at(image, 0, (int)decoder->output_scanline);
        jpeg_read_scanlines(decoder, &row, 1);
    }
    return !inks || remove_inks(image, decoder->saw_Adobe_marker, channels, error);
}

static bool try_decompress(j_decompress_ptr decoder, const uint8_t *bytes, size_t size,
                           int channels, Image *image) {
    Trouble *trouble = (Trouble *)decoder->err;
    if (setjmp(trouble->escape))
        return false;
    jpeg_create_decompress(decoder);
    decoder->progress = &trouble->progress;
    jpeg_mem_src(decoder, bytes, size);
    return decompress(decoder, channels, image, trouble->error);
}

Decoding jpeg_decode(const uint8_t *bytes, size_t size, int channels, Image *image, Error *error) {
    Trouble trouble;
    struct jpeg_decompress_struct decoder = {.err = watch(&trouble, error)};
    bool ok = try_decompress(&decoder, bytes, size, channels, image);
    jpeg_destroy_decompress(&decoder);
    return !ok ? DECODE_FAILED : trouble.damaged ? DECODE_DAMAGED : DECODE_CLEAN;
}

static bool has_ordinary_components(j_decompress_ptr decoder) {
    for (int i = 0; i < decoder->num_components; i++) {
        const jpeg_component_info *part = &decoder->comp_info[i];
        int most = i == 0 ? 2 : 1;
        if (part->h_samp_factor > most || part->v_samp_factor > most ||
            part->quant_tbl_no >= NUM_QUANT_TBLS || !decoder->quant_tbl_ptrs[part->quant_tbl_no])
            return false;
    }
    return decoder->jpeg_color_space == JCS_YCbCr || decoder->jpeg_color_space == JCS_GRAYSCALE;
}

static bool try_baseline_header(j_decompress_ptr decoder, const uint8_t *bytes, size_t size) {
    Trouble *trouble = (Trouble *)decoder->err;
    if (setjmp(trouble->escape))
        return false;
    jpeg_create_decompress(decoder);
    jpeg_mem_src(decoder, bytes, size);
    jpeg_read_header(decoder, TRUE);
    return !trouble->damaged && !decoder->arith_code && !jpeg_has_multiple_scans(decoder) &&
           decoder->data_precision == 8 && decoder->Ss == 0 && decoder->Se == DCTSIZE2 - 1 &&
           decoder->Ah == 0 && decoder->Al == 0 && has_ordinary_components(decoder) &&
           (int64_t)decoder->image_width * decoder->image_height <= MAX_PICTURE_PIXELS;
}

static size_t inspect(const uint8_t *bytes, size_t size, bool checks_scan) {
    Trouble trouble;
    Error ignored;
    struct jpeg_decompress_struct decoder = {.err = watch(&trouble, &ignored)};
    bool ok = try_baseline_header(&decoder, bytes, size) &&
              (!checks_scan || jpeg_scan_is_sound(&decoder, decoder.src->next_input_byte,
                                                  decoder.src->bytes_in_buffer));
    size_t pixels = ok ? (size_t)decoder.image_width * decoder.image_height : 0;
    jpeg_destroy_decompress(&decoder);
    return pixels;
}

size_t jpeg_baseline_pixels(const uint8_t *bytes, size_t size) {
    return inspect(bytes, size, false);
}

bool jpeg_is_sound(const uint8_t *bytes, size_t size) {
    return inspect(bytes, size, true) > 0;
}

// libjpeg writes whole blocks, and a row of MCUs at a time.
static bool create_planes(j_decompress_ptr decoder, Picture *picture, uint8_t **memory) {
    *picture = (Picture){.width = (int)decoder->image_width,
                         .height = (int)decoder->image_height,
                         .chroma_shift_x = decoder->max_h_samp_factor - 1,
                         .chroma_shift_y = decoder->max_v_samp_factor - 1,
                         .interpolates_chroma = true,
                         .matrix = yuv_matrix(MATRIX_BT601, true)};
    size_t ends[4] = {0};
    for (int i = 0; i < 3; i++) {
        const jpeg_component_info *part = &decoder->comp_info[i];
        size_t rows = (size_t)decoder->total_iMCU_rows * part->v_samp_factor * DCTSIZE;
        picture->planes[i] = (Plane){NULL, 1, (int)part->width_in_blocks * DCTSIZE};
        ends[i + 1] = ends[i] + rows * picture->planes[i].pitch;
    }
    *memory = try_alloc(ends[3], ((Trouble *)decoder->err)->error);
    for (int i = 0; *memory && i < 3; i++)
        picture->planes[i].start = *memory + ends[i];
    return *memory != NULL;
}

static bool try_planes(j_decompress_ptr decoder, Picture *picture, uint8_t **memory) {
    Trouble *trouble = (Trouble *)decoder->err;
    if (setjmp(trouble->escape))
        return false;
    decoder->raw_data_out = TRUE;
    jpeg_start_decompress(decoder);
    if (!create_planes(decoder, picture, memory))
        return false;
    JSAMPROW rows[3][2 * DCTSIZE];
    while (decoder->output_scanline < decoder->output_height) {
        for (int i = 0; i < 3; i++) {
            int first = (int)decoder->output_scanline >> (i ? picture->chroma_shift_y : 0);
            for (int y = 0; y < decoder->comp_info[i].v_samp_factor * DCTSIZE; y++)
                rows[i][y] = (JSAMPROW)plane_at(picture->planes[i], 0, first + y);
        }
        jpeg_read_raw_data(decoder, (JSAMPARRAY[]){rows[0], rows[1], rows[2]}, 2 * DCTSIZE);
    }
    return !trouble->damaged;
}

bool jpeg_decode_planes(const uint8_t *bytes, size_t size, Picture *picture, uint8_t **memory) {
    Trouble trouble;
    Error ignored;
    struct jpeg_decompress_struct decoder = {.err = watch(&trouble, &ignored)};
    *memory = NULL;
    bool ok = try_baseline_header(&decoder, bytes, size) && decoder.num_components == 3 &&
              try_planes(&decoder, picture, memory);
    jpeg_destroy_decompress(&decoder);
    return ok;
}

static bool try_compress(j_compress_ptr encoder, const Image *image, const char *comment,
                         FILE *stream) {
    if (setjmp(((Trouble *)encoder->err)->escape))
        return false;
    jpeg_create_compress(encoder);
    jpeg_stdio_dest(encoder, stream);
    encoder->image_width = (JDIMENSION)image->width;
    encoder->image_height = (JDIMENSION)image->height;
    encoder->input_components = image->channels;
    encoder->in_color_space = image->channels == 1 ? JCS_GRAYSCALE : JCS_RGB;
    jpeg_set_defaults(encoder);
    jpeg_set_quality(encoder, QUALITY, TRUE);
    jpeg_start_compress(encoder, TRUE);
    jpeg_write_marker(encoder, JPEG_COM, (const JOCTET *)comment, (unsigned)strlen(comment));
    while (encoder->next_scanline < encoder->image_height) {
        JSAMPROW row = image_at(image, 0, (int)encoder->next_scanline);
        jpeg_write_scanlines(encoder, &row, 1);
    }
    jpeg_finish_compress(encoder);
    return true;
}

bool jpeg_encode(const Image *image, const char *comment, FILE *stream, Error *error) {
    Trouble trouble;
    struct jpeg_compress_struct encoder = {.err = watch(&trouble, error)};
    bool ok = try_compress(&encoder, image, comment, stream);
    jpeg_destroy_compress(&encoder);
    return ok;
}
