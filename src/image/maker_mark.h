// The comment by which nn knows the pictures and videos that it has made, and may replace.
#pragma once

#include <stdbool.h>

#define MAKER_MARK "Made by nn"

// False if there is no such file.
bool lacks_maker_mark(const char *path);
// Whether it is what a run that was killed leaves: a video too unfinished to play or to have a
// mark.
bool is_unfinished_video(const char *path);
