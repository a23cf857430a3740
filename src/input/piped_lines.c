#include "input/piped_lines.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/text.h"
#include "input/interruption.h"

static bool holds_video(void) {
    char head[256] = "";
    ssize_t count = peek_bytes(STDIN_FILENO, head, sizeof head);
    for (ssize_t i = 0; i < count; i++)
        if ((unsigned char)head[i] < '\t')
            return true;
    return strncmp(head, "YUV4MPEG2 ", strlen("YUV4MPEG2 ")) == 0;
}

static bool read_more(PipedLines *lines, Error *error) {
    memmove(lines->buffer, lines->buffer + lines->start, lines->end - lines->start);
    lines->end -= lines->start;
    lines->start = 0;
    if (lines->end == MAX_LINE_BYTES)
        return FAIL(error, "standard input: a line is over the limit of %d bytes", MAX_LINE_BYTES);
    ssize_t count = read(STDIN_FILENO, lines->buffer + lines->end, MAX_LINE_BYTES - lines->end);
    if (count < 0)
        return FAIL(error, "cannot read standard input: %s", strerror(errno));
    lines->end += (size_t)count;
    lines->ended = count == 0;
    lines->buffer[lines->end] = '\0';
    return true;
}

static char *take_line(PipedLines *lines) {
    char *line = lines->buffer + lines->start;
    size_t length = strcspn(line, "\r\n");
    if (lines->start + length == lines->end && (!lines->ended || length == 0))
        return NULL;
    line[length] = '\0';
    lines->start += length + (lines->start + length < lines->end);
    return line;
}

Piped piped_lines_next(PipedLines *lines, bool may_wait, char **line, Error *error) {
    if (!lines->buffer)
        lines->buffer = must_calloc(MAX_LINE_BYTES + 1, 1);
    while (!(*line = take_line(lines))) {
        if (lines->ended)
            return PIPED_END;
        if (may_wait ? !await_readable(STDIN_FILENO, NULL) : !is_readable(STDIN_FILENO))
            return may_wait ? PIPED_END : PIPED_NOT_YET;
        bool is_video = !lines->began && holds_video();
        lines->began = true;
        if (is_video || !read_more(lines, error)) {
            lines->ended = true;
            lines->start = lines->end;
            return is_video ? PIPED_VIDEO : PIPED_FAILED;
        }
    }
    return PIPED_LINE;
}

void piped_lines_free(PipedLines *lines) {
    free(lines->buffer);
}
