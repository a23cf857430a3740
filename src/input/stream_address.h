// The names of network streams and cameras.
#pragma once

#include <stdbool.h>

// Of any scheme, as in "rtsp://...".
bool is_url(const char *text);
// /dev/videoN, or one of its links under /dev/v4l.
bool is_camera(const char *text);

// Each is to be freed.

// With *** for a password, and for the value of a key such as password= or token=.
char *url_without_secrets(const char *url);
// A file name for its outputs: the host, port and path, with underscores between their parts.
char *url_file_name(const char *url);
