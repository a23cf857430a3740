// Paths and their parts. Each part points into its path.
#pragma once

#include <stdbool.h>

bool path_exists(const char *path);

// What follows the last slash.
const char *path_name(const char *path);
// The name's last dot, or the path's end if it has no extension.
const char *path_extension(const char *path);
// `extensions` have no dots and stand between spaces, as in "jpg jpeg". Case is ignored.
bool path_has_extension(const char *path, const char *extensions);
// Not a folder, a device or a pipe.
bool path_is_file(const char *path);
bool path_is_folder(const char *path);
// Whether both exist and lead to one file or folder.
bool same_file(const char *path, const char *other);

// A new string, to be freed.
char *path_join(const char *folder, const char *name);
// The folder that holds `path`, as a new string: "." for a bare name.
char *path_folder(const char *path);
