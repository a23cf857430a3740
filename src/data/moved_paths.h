// Paths that were written before a data set was moved, or on another machine.
#pragma once

// The longest end of the tidy path `written` that exists below `folder`, or NULL. To be freed.
// An end that has lost its split's name is not tried: valid/images is never taken for images.
char *find_moved_path(const char *written, const char *folder);
// Replaces a path from the file `container` if it does not exist and its end does. Takes `path`.
char *follow_move(char *path, const char *container);
