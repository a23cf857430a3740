#include "core/tracks.h"

#include <stdlib.h>

void frame_tracks_free(FrameTracks *tracks) {
    free(tracks->numbers);
    free(tracks->crossings);
    free(tracks->counts);
    *tracks = (FrameTracks){0};
}

const char *direction_name(const Line *line, Direction direction) {
    static const char *const names[2][2] = {{"up", "down"}, {"left", "right"}};
    return names[line_is_steep(line)][direction];
}
