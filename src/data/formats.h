// The reader of each format of export. `files` are the annotation files of that format.
#pragma once

#include "core/lists.h"
#include "data/collection.h"

void read_yolo_yaml(Collection *collection, TextList files);
// Pictures and .txt files, with no data.yaml.
void read_yolo_folder(Collection *collection, TextList files);
void read_coco(Collection *collection, TextList files);
void read_voc(Collection *collection, TextList files);
void read_cvat(Collection *collection, TextList files);
void read_labelme(Collection *collection, TextList files);
void read_label_studio(Collection *collection, TextList files);
