#include "track/crossing.h"

// The centre is clear of the line at this share of the box's extent across it.
#define CLEARANCE 0.25F
// An object that appears near the line gets its first side sooner.
#define FIRST_CLEARANCE 0.1F

// Measured from the line's first end.
typedef struct {
    float across; // pixels, rising to the right of a steep line and below any other
    float along;  // 0 to 1 between the ends
    float extent; // of the box, across the line
} LinePosition;

static LinePosition position_at(const Line *line, Box box) {
    float dx = line->x2 - line->x1, dy = line->y2 - line->y1, length = hypotf(dx, dy);
    float sign = copysignf(1, line_is_steep(line) ? dy : -dx);
    float normal_x = sign * dy / length, normal_y = -sign * dx / length;
    float x = box.x - line->x1, y = box.y - line->y1;
    return (LinePosition){x * normal_x + y * normal_y, (x * dx + y * dy) / (length * length),
                          fabsf(normal_x) * box.width + fabsf(normal_y) * box.height};
}

bool line_side_update(LineSide *state, const Line *line, Box from, Box to) {
    LinePosition before = position_at(line, from), now = position_at(line, to);
    if ((before.across > 0) != (now.across > 0)) {
        float share = before.across / (before.across - now.across);
        float along = before.along + share * (now.along - before.along);
        state->passed_between = along >= 0 && along <= 1;
    }
    if (fabsf(now.across) <= (state->has_side ? CLEARANCE : FIRST_CLEARANCE) * now.extent)
        return false;
    Direction side = now.across > 0 ? TOWARDS_RIGHT_OR_BOTTOM : TOWARDS_LEFT_OR_TOP;
    bool has_crossed = state->has_side && side != state->side && state->passed_between;
    state->has_side = true;
    state->side = side;
    return has_crossed;
}
