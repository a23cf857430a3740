// Tells the format of an export by the files in it.
#pragma once

#include "data/formats.h"

typedef struct {
    const char *name;
    void (*read)(Collection *collection, TextList files);
    bool has_crowds;
} ExportFormat;

// The format of one file, or of a folder's tree. *files gets its annotation files, and the array
// is to be freed. NULL after a fault.
const ExportFormat *survey_file(Collection *collection, const char *path, TextList *files);
const ExportFormat *survey_folder(Collection *collection, TextList *files);
