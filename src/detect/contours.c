// Walks along the edges between set and clear pixels, with a vertex in the middle of each.
#include "detect/contours.h"

#include "base/alloc.h"

// From a pixel's centre. Just short of the edge, so that a vertex lies in a pixel of its region.
#define VERTEX_REACH 0.45F

// A walk goes clockwise round a region: along side s, it heads in direction s + 1.
enum { LEFT, UP, RIGHT, DOWN, SIDES };
static const int step_x[SIDES] = {-1, 0, 1, 0}, step_y[SIDES] = {0, -1, 0, 1};

enum { RIGHT_SIDE_TRACED = 2 }; // a flag in the mask

// One side of a set pixel, in a circular list.
typedef struct {
    int x, y, side, next;
} Edge;

typedef struct {
    Mask *mask;
    int *left_edges; // for each pixel, 1 more than the number of its left side's edge, or 0
    Edge *edges;
    int edge_count;
} Tracer;

static bool is_set(const Mask *mask, int x, int y) {
    return mask->pixels[(size_t)y * mask->width + x];
}

static Edge following(const Mask *mask, Edge edge) {
    int ahead = (edge.side + 1) % SIDES, x = edge.x + step_x[ahead], y = edge.y + step_y[ahead];
    if (is_set(mask, x + step_x[edge.side], y + step_y[edge.side]))
        return (Edge){x + step_x[edge.side], y + step_y[edge.side], (edge.side + 3) % SIDES, 0};
    return is_set(mask, x, y) ? (Edge){x, y, edge.side, 0} : (Edge){edge.x, edge.y, ahead, 0};
}

static void add_edge(Tracer *tracer, Edge edge, int next) {
    edge.next = next;
    APPEND(tracer->edges, tracer->edge_count, edge);
}

// Appends a contour's edges, each linked to the one appended after it.
static void walk(Tracer *tracer, Edge start) {
    Edge edge = start;
    do {
        size_t pixel = (size_t)edge.y * tracer->mask->width + edge.x;
        if (edge.side == LEFT)
            tracer->left_edges[pixel] = tracer->edge_count + 1;
        else if (edge.side == RIGHT)
            tracer->mask->pixels[pixel] |= RIGHT_SIDE_TRACED;
        add_edge(tracer, edge, tracer->edge_count + 1);
        edge = following(tracer->mask, edge);
    } while (edge.x != start.x || edge.y != start.y || edge.side != start.side);
}

// Leaves the polygon at edge `entry`, goes round the hole, and comes back the same way.
static void splice_hole(Tracer *tracer, Edge start, int entry) {
    int hole = tracer->edge_count;
    walk(tracer, start);
    Edge before = tracer->edges[entry];
    tracer->edges[entry].next = hole;
    add_edge(tracer, start, tracer->edge_count + 1);
    add_edge(tracer, before, before.next);
}

// In row order, a region is first met at a left side and a hole at a right side.
static void trace_row(Tracer *tracer, int y, int **starts, int *start_count) {
    int width = tracer->mask->width, entry = 0;
    const uint8_t *row = tracer->mask->pixels + (size_t)y * width;
    const int *left_edges = tracer->left_edges + (size_t)y * width;
    for (int x = 1; x < width - 1; x++) {
        if (!row[x])
            continue;
        if (!row[x - 1] && !left_edges[x]) {
            int first = tracer->edge_count;
            walk(tracer, (Edge){x, y, LEFT, 0});
            tracer->edges[tracer->edge_count - 1].next = first;
            APPEND(*starts, *start_count, first);
        }
        if (!row[x - 1])
            entry = left_edges[x] - 1;
        if (!row[x + 1] && !(row[x] & RIGHT_SIDE_TRACED))
            splice_hole(tracer, (Edge){x, y, RIGHT, 0}, entry);
    }
}

// Whether the middles of the three edges do not lie evenly on one line.
static bool turns(const Edge *before, const Edge *at, const Edge *after) {
    return 2 * (before->x - 2 * at->x + after->x) + step_x[before->side] - 2 * step_x[at->side] +
                   step_x[after->side] !=
               0 ||
           2 * (before->y - 2 * at->y + after->y) + step_y[before->side] - 2 * step_y[at->side] +
                   step_y[after->side] !=
               0;
}

static int add_polygon(const Edge *edges, int start, int polygon, GeometryPoint *vertices) {
    int count = 0;
    const Edge *before = &edges[start];
    do {
        const Edge *at = &edges[before->next];
        if (turns(before, at, &edges[at->next]))
            vertices[count++] =
                (GeometryPoint){(float)at->x + 0.5F + VERTEX_REACH * (float)step_x[at->side],
                                (float)at->y + 0.5F + VERTEX_REACH * (float)step_y[at->side],
                                {.polygon = polygon}};
        before = at;
    } while (before != &edges[start]);
    return count;
}

GeometryPoint *trace_contours(Mask *mask, int *vertex_count) {
    Tracer tracer = {.mask = mask,
                     .left_edges = NEW_ARRAY(int, (size_t)mask->width * mask->height)};
    int *starts = NULL, start_count = 0;
    for (int y = 1; y < mask->height - 1; y++)
        trace_row(&tracer, y, &starts, &start_count);
    GeometryPoint *vertices = NEW_ARRAY(GeometryPoint, tracer.edge_count);
    *vertex_count = 0;
    for (int i = 0; i < start_count; i++)
        *vertex_count += add_polygon(tracer.edges, starts[i], i, vertices + *vertex_count);
    free(starts);
    free(tracer.edges);
    free(tracer.left_edges);
    return vertices;
}
