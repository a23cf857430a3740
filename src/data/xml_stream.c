#include "data/xml_stream.h"

#include <expat.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "data/labels.h"

// expat copies what it is given, so a whole file would be held twice.
enum { PIECE_BYTES = 16 << 20 };

typedef struct {
    XML_Parser parser;
    XmlElement *open[MAX_XML_DEPTH];
    size_t text_lengths[MAX_XML_DEPTH];
    int depth;
    XmlVisit visit;
    void *context;
    bool stopped;
    const char *refusal;
    int skipped_lines;
} Stream;

static void element_free(XmlElement *element) {
    for (int i = 0; i < element->child_count; i++)
        element_free(element->children[i]);
    for (int i = 0; i < element->attribute_count; i++)
        free(element->attributes[i]);
    free(element->children);
    free(element->attributes);
    free(element->name);
    free(element->text);
    free(element);
}

static void stop(Stream *stream, const char *refusal) {
    stream->stopped = true;
    stream->refusal = refusal;
    XML_StopParser(stream->parser, XML_FALSE);
}

static int current_line(const Stream *stream) {
    return (int)XML_GetCurrentLineNumber(stream->parser) + stream->skipped_lines;
}

static void start_element(void *data, const char *name, const char **attributes) {
    Stream *stream = data;
    if (!stream->stopped && stream->depth == MAX_XML_DEPTH)
        stop(stream, "elements are nested over the limit of 64 deep");
    if (stream->stopped)
        return;
    XmlElement *element = NEW(XmlElement);
    element->name = must_strdup(name);
    element->line = current_line(stream);
    for (; *attributes; attributes++)
        APPEND(element->attributes, element->attribute_count, must_strdup(*attributes));
    stream->text_lengths[stream->depth] = 0;
    stream->open[stream->depth++] = element;
}

static void add_text(void *data, const char *text, int length) {
    Stream *stream = data;
    for (int i = 0; i < length && !stream->stopped && stream->depth > 1; i++)
        APPEND(stream->open[stream->depth - 1]->text, stream->text_lengths[stream->depth - 1],
               text[i]);
}

static void end_element(void *data, const char *name) {
    (void)name;
    Stream *stream = data;
    if (stream->stopped || stream->depth == 1)
        return;
    XmlElement *element = stream->open[--stream->depth], *parent = stream->open[stream->depth - 1];
    APPEND(element->text, stream->text_lengths[stream->depth], '\0');
    const char *trimmed = trim_blanks(element->text);
    memmove(element->text, trimmed, strlen(trimmed) + 1);
    if (stream->depth > 1) {
        APPEND(parent->children, parent->child_count, element);
        return;
    }
    if (!stream->visit(parent->name, element, stream->context))
        stop(stream, NULL);
    element_free(element);
}

static void start_doctype(void *data, const char *name, const char *system_id,
                          const char *public_id, int has_declarations) {
    (void)name, (void)system_id, (void)public_id;
    if (has_declarations)
        stop(data, "a DOCTYPE with declarations is not read");
}

bool xml_stream_read(const char *path, XmlVisit visit, void *context, Error *error) {
    size_t size;
    char *text = text_read(path, MAX_XML_BYTES, &size, error);
    if (!text)
        return false;
    // Editors change a file's encoding and leave its declaration as it was.
    Stream stream = {XML_ParserCreate(is_utf8(text) ? "UTF-8" : NULL), .visit = visit,
                     .context = context};
    if (!stream.parser)
        fatal("out of memory");
    XML_SetUserData(stream.parser, &stream);
    XML_SetElementHandler(stream.parser, start_element, end_element);
    XML_SetCharacterDataHandler(stream.parser, add_text);
    XML_SetStartDoctypeDeclHandler(stream.parser, start_doctype);
    size_t done = 0;
    for (; text[done] && strchr(" \t\r\n", text[done]); done++)
        stream.skipped_lines += text[done] == '\n';
    bool ok;
    do {
        size_t piece = min_size(size - done, PIECE_BYTES);
        ok = XML_Parse(stream.parser, text + done, (int)piece, done + piece == size) ==
             XML_STATUS_OK;
        done += piece;
    } while (ok && done < size);
    ok = ok || (stream.stopped && !stream.refusal) ||
         FAIL(error, "%s:%d: bad XML: %s; export it again, as UTF-8", path, current_line(&stream),
              stream.refusal ? stream.refusal : XML_ErrorString(XML_GetErrorCode(stream.parser)));
    while (stream.depth > 0)
        element_free(stream.open[--stream.depth]);
    XML_ParserFree(stream.parser);
    free(text);
    return ok;
}

bool xml_is(const XmlElement *element, const char *name) {
    return strcasecmp(element->name, name) == 0;
}

const XmlElement *xml_child(const XmlElement *element, const char *name) {
    for (int i = 0; element && i < element->child_count; i++)
        if (xml_is(element->children[i], name))
            return element->children[i];
    return NULL;
}

const char *xml_value(const XmlElement *element, const char *name) {
    for (int i = 0; element && i < element->attribute_count; i += 2)
        if (strcmp(element->attributes[i], name) == 0)
            return element->attributes[i + 1];
    const XmlElement *child = xml_child(element, name);
    return child ? child->text : NULL;
}

double xml_number(const XmlElement *element, const char *name) {
    return number_in_text(xml_value(element, name));
}
