// Watches COCO results for two files with one image_id, which a scorer would take for one picture.
#pragma once

typedef struct {
    void *owners; // a search tree, by id
    int clashes;
} ImageIds;

// `line` is a line of COCO results. It warns of the first few clashes.
void image_ids_add(ImageIds *ids, const char *line);
void image_ids_free(ImageIds *ids);
