// Reads an XML file with expat, a child of the root element at a time.
#pragma once

#include "base/error.h"

enum { MAX_XML_BYTES = 1 << 30, MAX_XML_DEPTH = 64 };

typedef struct XmlElement XmlElement;
struct XmlElement {
    char *name, *text; // the text has no blanks around it
    char **attributes; // a name, its value, the next name
    int attribute_count;
    XmlElement **children;
    int child_count;
    int line;
};

// Returns false to stop reading, which is no error.
typedef bool (*XmlVisit)(const char *root, const XmlElement *element, void *context);

// Refuses entity declarations, and so never opens another file.
bool xml_stream_read(const char *path, XmlVisit visit, void *context, Error *error);

bool xml_is(const XmlElement *element, const char *name);
// The first child of that name, or NULL. `element` may be NULL.
const XmlElement *xml_child(const XmlElement *element, const char *name);
// The attribute of that name, or else the child's text, or NULL.
const char *xml_value(const XmlElement *element, const char *name);
// NaN if that value is absent, or is no number.
double xml_number(const XmlElement *element, const char *name);
