// The files of Darknet's `detector valid`, which the benchmarks' own scorers read.
#pragma once

#include "output/darknet_results.h"

typedef struct Submission Submission;

// `kind` is a .data file's eval=: coco, imagenet, kitti, bdd, or anything else for VOC. `stem`
// starts the files' names. Either may be NULL. The names must outlive it.
Submission *submission_open(const char *kind, const char *folder, const char *stem,
                            const Names *names, Error *error);
// `number` counts the list's pictures from 1.
bool submission_add(Submission *submission, const PictureObjects *found, long number, Error *error);
// Puts the files in their places.
bool submission_commit(Submission *submission, Error *error);
void submission_free(Submission *submission);
